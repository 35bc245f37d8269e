# From the repository's root: docker build --file deploy/Dockerfile --tag hustings .

FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/hustings \
    && /opt/hustings/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/hustings /opt/hustings
RUN useradd --uid 10001 --no-create-home hustings \
    && install --directory --owner hustings --mode 700 /data /cache
# Kernels are compiled on first use. Keep /cache in a volume, and restarts skip that.
ENV PATH=/opt/hustings/bin:$PATH NUMBA_CACHE_DIR=/cache
USER 10001
WORKDIR /data
ENTRYPOINT ["hustings"]
CMD ["--help"]
