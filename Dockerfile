FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 \
    MODELSIEVE_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/cache/numba \
    MPLCONFIGDIR=/cache/matplotlib

COPY requirements.txt /src/
RUN pip install --no-cache-dir --requirement /src/requirements.txt

COPY pyproject.toml README.md /src/
COPY modelsieve /src/modelsieve
RUN pip install --no-cache-dir --no-deps /src \
    && useradd --uid 10001 --create-home modelsieve \
    && install --directory --owner modelsieve /data /cache

USER 10001
WORKDIR /data
RUN modelsieve compile

VOLUME /data
EXPOSE 8000
# Kernels are compiled for one kind of processor. On another, the first start compiles them again.
HEALTHCHECK --interval=10s --timeout=5s --start-period=300s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["modelsieve", "serve", "--host", "0.0.0.0"]
