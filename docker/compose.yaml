# ribvert in front of an Orthanc archive that holds the samples. See docs/docker.md.
name: ribvert

x-password: &password ${ORTHANC_PASSWORD:?put a password of letters and digits in docker/.env}

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile

x-confined: &confined
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-archive-client: &archive-client
  environment:
    MONAI_LABEL_DICOMWEB_USERNAME: ribvert
    MONAI_LABEL_DICOMWEB_PASSWORD: *password
    no_proxy: orthanc,127.0.0.1
  depends_on:
    orthanc:
      condition: service_healthy

services:
  ribvert:
    <<: [*confined, *archive-client]
    build:
      <<: *build
      target: ribvert
    command: [serve, "http://orthanc:8042/dicom-web", --host, 0.0.0.0, --conf, login, outside, --conf, folder, /data]
    # There is no login until users are added, so this stays on loopback.
    ports: ["127.0.0.1:${RIBVERT_PORT:-8000}:8000"]
    networks: [default, archive]
    volumes: ["labels:/data"]

  # Not published. It still needs a password, as a Linux host and its browser can reach a container's own address.
  orthanc:
    <<: *confined
    build:
      <<: *build
      target: orthanc
    environment:
      ORTHANC_PASSWORD: *password
    networks: [archive]
    volumes: ["archive:/data"]

  samples:
    <<: [*confined, *archive-client]
    build:
      <<: *build
      target: samples
    command: ["http://orthanc:8042/dicom-web"]
    networks: [archive]

networks:
  archive:
    internal: true

volumes:
  labels:
  archive:
