# From the repository's root:
#   docker build -f ci/nvidia/Dockerfile -t gridsync .
#   docker run --rm --gpus all -v "$PWD/reports:/reports" gridsync
FROM rust:1.100-bookworm AS build
COPY . /gridsync
RUN /gridsync/ci/install /opt/gridsync

FROM debian:bookworm-slim
# The loader, and what NVIDIA's driver loads even with no display. The container runtime brings the driver itself.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libvulkan1 libegl1 libglvnd0 libx11-6 libxext6 \
    && rm -rf /var/lib/apt/lists/*
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics GRIDSYNC_DEVICE=gpu
COPY --from=build /opt/gridsync/bin/gridsync /usr/local/bin/
COPY ci /gridsync/ci
COPY examples/shaders /gridsync/examples/shaders
CMD ["/gridsync/ci/check-gpu", "/reports"]
