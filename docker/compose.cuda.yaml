# Goes after compose.yaml, to run on an NVIDIA GPU.
services:
  ribvert:
    build: &build
      args:
        TORCH: cuda
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  # So that the two images share their layers.
  samples:
    build: *build
