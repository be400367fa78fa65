# docker build -t evenhand .                             the proxy
# docker build -t evenhand-trainer --target trainer .    the same, with torch, LiteLLM and the generator
# docs/guides/deploy.md says how to run them. scripts/check-image runs these steps with no container engine.

FROM python:3.11-slim-bookworm AS python
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/evenhand/bin:$PATH
RUN python -m venv /opt/evenhand


FROM python AS wheel
WORKDIR /src
COPY requirements/build.txt ./
RUN pip install --require-hashes -r build.txt
COPY . .
RUN hatchling build --target wheel --directory /dist


FROM python AS proxy
COPY requirements/proxy.txt /opt/evenhand/requirements/
RUN pip install --require-hashes --only-binary :all: -r /opt/evenhand/requirements/proxy.txt
# The wheel stays, since the command that adds a missing extra names it.
COPY --from=wheel /dist /opt/evenhand/dist
ENV HF_HOME=/opt/evenhand/models HF_HUB_OFFLINE=1 EVENHAND_CACHE_DIR=/data/cache EVENHAND_HOST=0.0.0.0
# This fetches the encoder that scores audits, and caches the starter bank's vectors.
RUN pip install --no-deps /opt/evenhand/dist/*.whl \
    && pip check \
    && HF_HUB_OFFLINE=0 python -c "from evenhand import Guard; Guard(); \
        from evenhand_casebank.encoders.encoder import scoring_encoder; scoring_encoder()" \
    && chmod -R a+rX "$HF_HOME" \
    && useradd --uid 10001 --user-group --home-dir /data --no-create-home evenhand \
    && chown -R evenhand: /data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
EXPOSE 8787
HEALTHCHECK --interval=10s --start-period=60s CMD ["python", "-c", "import http.client, os; \
proxy = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('EVENHAND_PORT') or 8787)); \
proxy.request('GET', '/readyz'); assert proxy.getresponse().status == 200"]
ENTRYPOINT ["evenhand"]
CMD ["serve"]


FROM proxy AS trainer
USER 0:0
# The CPU build. PyPI's brings gigabytes of CUDA libraries.
ARG TORCH=2.13.0+cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY requirements/trainer.txt /opt/evenhand/requirements/
RUN pip install --no-deps --index-url "$TORCH_INDEX" "torch==$TORCH" \
    && pip install --no-deps --require-hashes --only-binary :all: -r /opt/evenhand/requirements/trainer.txt \
    && pip check
RUN HF_HUB_OFFLINE=0 python -c "import huggingface_hub as hub, evenhand_trainer.generator.recipe as r; \
hub.snapshot_download(r.Recipe.generator, allow_patterns=['*.json', '*.txt', '*.jinja', '*.safetensors'])" \
    && chmod -R a+rX "$HF_HOME"
USER 10001:10001
HEALTHCHECK NONE
CMD ["--help"]


# The last stage is the one built by default.
FROM proxy
