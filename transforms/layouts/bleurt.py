"""BLEURT's rows: the reference and then the translation, as BERT takes a pair."""

from dataclasses import dataclass

from transforms.layouts.assembler import Assembler
from transforms.layouts.base import Request
from transforms.layouts.joined import JoinedLayout


@dataclass(frozen=True)
class BleurtLayout(JoinedLayout):
    def assembler(self, request: Request) -> Assembler:
        template = self._template_of(request.encoder)
        if any(len(markers) != 1 for markers in (template.opening, template.separator, template.closing)):
            raise self._lacks(request.encoder, "a pair template like BERT's, [CLS] A [SEP] B [SEP]")
        return super().assembler(request)
