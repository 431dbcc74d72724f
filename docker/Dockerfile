# From the repository's root: docker build --file docker/Dockerfile --tag ribvert .

FROM python:3.15-slim AS build
# cpu or cuda
ARG TORCH=cpu
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON=/opt/ribvert/bin/python
WORKDIR /src
RUN pip install --no-cache-dir uv==0.14.1 && python -m venv /opt/ribvert
COPY constraints.txt pyproject.toml docker/unused.txt ./
# PyTorch's default build is the one for CUDA, and does not import without NVIDIA's libraries.
# MONAI Label imports itk (1.5 GB) for writers that ribvert never calls, so an empty module stands in for it.
RUN case "$TORCH" in \
        cpu) export UV_TORCH_BACKEND=cpu ;; \
        cuda) ;; \
        *) echo "TORCH must be cpu or cuda." >&2; exit 1 ;; \
    esac \
    && uv pip install --requirements pyproject.toml --extra server --constraints constraints.txt --excludes unused.txt \
    && packages=/opt/ribvert/lib/python3.15/site-packages \
    && touch "$packages/itk.py" \
    && rm -rf "$packages/torch/include" "$packages/torch/test"
COPY LICENSE README.md ./
COPY apps apps
RUN uv pip install --no-deps --build-constraints constraints.txt . \
    && /opt/ribvert/bin/python -c "import ribvert.main, torchvision"

FROM python:3.15-slim AS installed
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp ribvert \
    && install --directory --owner ribvert --group ribvert /data
COPY --from=build /opt/ribvert /opt/ribvert
# With `--user`, libraries still need a HOME to write to, and MONAI a name.
ENV PATH=/opt/ribvert/bin:$PATH HOME=/tmp USER=ribvert PYTHONUNBUFFERED=1
WORKDIR /data
USER 10001:10001

# Stores the samples in the archive whose address it is given.
FROM installed AS samples
COPY --chown=10001 sample_data /opt/sample_data
RUN python /opt/sample_data/phantoms.py . && PIP_NO_CACHE_DIR=1 python /opt/sample_data/fetch.py .
ENTRYPOINT ["python", "/opt/sample_data/to_archive.py", "/data"]

FROM debian:bookworm-slim AS orthanc
# Debian keeps only the current version of each package, so a pin would stop building.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends orthanc orthanc-dicomweb \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 10001 --group 10001 /data
COPY --chown=10001 docker/orthanc.json /etc/orthanc.json
USER 10001:10001
HEALTHCHECK --interval=5s CMD ["bash", "-c", ": </dev/tcp/127.0.0.1/8042"]
ENTRYPOINT ["/usr/sbin/Orthanc", "/etc/orthanc.json"]

FROM installed AS ribvert
EXPOSE 8000
HEALTHCHECK --start-period=2m --timeout=10s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/'); exit(c.getresponse().status > 401)"]
ENTRYPOINT ["ribvert"]
CMD ["serve", "/data", "--host", "0.0.0.0"]
