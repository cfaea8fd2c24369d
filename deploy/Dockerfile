# One image for the Flex Template's launcher and for the workers, so that both run the same versions.
# Build it from the repository's root: docker build -f deploy/Dockerfile -t IMAGE .
ARG BEAM_VERSION=2.79.0
FROM apache/beam_python3.11_sdk:${BEAM_VERSION} AS beam
FROM gcr.io/dataflow-templates-base/python311-template-launcher-base AS launcher

FROM python:3.11-slim
ARG BEAM_VERSION
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

COPY setup.py setup.cfg pyproject.toml README.md /src/
COPY pipeline /src/pipeline
COPY transforms /src/transforms
RUN pip install --no-cache-dir "/src[gcp,s3]" "apache-beam==${BEAM_VERSION}" && rm -r /src

COPY deploy/flex_template.py /template/
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/flex_template.py

# This starts a worker. Dataflow names the launcher itself when it runs a template.
ENTRYPOINT ["/opt/apache/beam/boot"]
