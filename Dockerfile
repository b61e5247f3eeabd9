# The kernels are compiled for a family of processors, and not for the one that builds the image.
FROM python:3.11-slim AS base-amd64
ENV NUMBA_CPU_NAME=x86-64-v3

FROM python:3.11-slim AS base-arm64
ENV NUMBA_CPU_NAME=generic

FROM base-${TARGETARCH:-amd64}

# Left unset, the features would be those of whichever machine runs the code.
ENV NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/opt/kernels \
    MPLCONFIGDIR=/tmp/matplotlib \
    MODELSIEVE_DATA_DIR=/data \
    PYTHONUNBUFFERED=1

# Any user id may run the image, and needs to write only to /data and /tmp.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 modelsieve \
    && install --directory --mode 1777 /data

COPY requirements.txt /src/
RUN pip install --no-cache-dir --requirement /src/requirements.txt

COPY pyproject.toml README.md /src/
COPY modelsieve /src/modelsieve
RUN pip install --no-cache-dir --no-deps /src
RUN modelsieve compile && rm -rf "$MPLCONFIGDIR"

USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# http.client, unlike urllib, heeds no proxy variable.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
# As the first process, tini reaps the orphans that a killed request or worker leaves.
ENTRYPOINT ["tini", "--"]
CMD ["modelsieve", "serve", "--host", "0.0.0.0"]
