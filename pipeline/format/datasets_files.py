"""The small files through which `datasets.load_from_disk` opens a dataset."""

import json

from pipeline.format.manifest import Manifest
from transforms.cache import digest

DATASET_DICT, STATE, INFO = "dataset_dict.json", "state.json", "dataset_info.json"


def datasets_files(manifest: Manifest) -> dict[str, str]:
    """Their contents by path, in the order to write them. That library reads only Arrow streams."""
    if manifest["recipe"]["output_type"] != "arrow":
        return {}
    files: dict[str, object] = {}
    for name, split in manifest["splits"].items():
        # The features are left for `datasets` to read from the shards, so this file never disagrees with them.
        files[f"{name}/{INFO}"] = {"description": "Built by tercet. See manifest.json, one folder up."}
        files[f"{name}/{STATE}"] = {
            "_data_files": [{"filename": shard["path"].partition("/")[2]} for shard in split["shards"]],
            # `datasets` keys its `map` caches on this.
            "_fingerprint": digest([shard["checksum"] for shard in split["shards"]])[:16],
            "_format_columns": None,
            "_format_kwargs": {},
            "_format_type": None,
            "_output_all_columns": False,
            "_split": name,
        }
    files[DATASET_DICT] = {"splits": list(manifest["splits"])}
    return {path: json.dumps(content, indent=1) for path, content in files.items()}
