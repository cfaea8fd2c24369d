#!/usr/bin/env bash
# Builds the Flex Template, and has Cloud Scheduler launch it each night. Needs docker and gcloud, both signed in.
set -euo pipefail
: "${PROJECT:?the Google Cloud project}"
: "${REGION:?such as europe-west4}"
: "${IMAGE:?such as REGION-docker.pkg.dev/PROJECT/REPOSITORY/tercet:0.1.0}"
: "${BUCKET:?the name of a bucket for the template and temporary files}"
: "${ACCOUNT:?the email address of the service account that launches and runs the job}"
: "${RECIPE:?the gs:// URL of a recipe that names the inputs and out}"
cd "$(dirname "$0")/.."
template=gs://$BUCKET/templates/tercet.json

docker build --platform linux/amd64 -f deploy/Dockerfile -t "$IMAGE" .
docker push "$IMAGE"
gcloud dataflow flex-template build "$template" --project "$PROJECT" \
  --image "$IMAGE" --sdk-language PYTHON --metadata-file deploy/metadata.json

request=$(
  cat <<JSON
{
  "launchParameter": {
    "jobName": "tercet-nightly",
    "containerSpecGcsPath": "$template",
    "parameters": {"recipe": "$RECIPE"},
    "environment": {
      "sdkContainerImage": "$IMAGE",
      "serviceAccountEmail": "$ACCOUNT",
      "tempLocation": "gs://$BUCKET/temp"
    }
  }
}
JSON
)
gcloud scheduler jobs create http tercet-nightly --project "$PROJECT" --location "$REGION" \
  --schedule "15 2 * * *" --time-zone Etc/UTC \
  --uri "https://dataflow.googleapis.com/v1b3/projects/$PROJECT/locations/$REGION/flexTemplates:launch" \
  --http-method POST --headers Content-Type=application/json --message-body "$request" \
  --oauth-service-account-email "$ACCOUNT"
