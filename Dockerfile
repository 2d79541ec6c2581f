ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY constraints.txt pyproject.toml README.md /source/
COPY app /source/app
COPY clients/js/src /source/clients/js/src
COPY storage /source/storage
RUN python3 -m venv /opt/chunkserve \
    && /opt/chunkserve/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[postgres,s3]'

FROM ${BASE}
COPY --from=build /opt/chunkserve /opt/chunkserve
# Kernels for a generic CPU load on any machine that pulls the image.
ENV PATH=/opt/chunkserve/bin:$PATH \
    CHUNKSERVE_WORLD=/data \
    CHUNKSERVE_HOST=0.0.0.0 \
    CHUNKSERVE_CACHE_DIR=/var/cache/chunkserve \
    NUMBA_CPU_NAME=generic
RUN useradd --uid 1000 --no-create-home chunkserve \
    && install -d --owner chunkserve /data /var/cache/chunkserve
USER 1000
# Making a second world compiles the noise library too.
RUN python -m chunkserve.compiler.loading && chunkserve init --world /tmp/first \
    && chunkserve init --world /tmp/second && rm -r /tmp/first /tmp/second
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s CMD ["python", "-S", "-c", \
    "import http.client, os; p = os.environ.get('CHUNKSERVE_PORT', ''); c = http.client.HTTPConnection('127.0.0.1', int(p) if p.isdigit() else 8000, timeout=5); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["chunkserve"]
CMD ["serve"]
