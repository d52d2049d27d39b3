# Linted, and never built. From the repository's root: docker build -f deploy/Dockerfile -t hubbub .

FROM python:3.12-slim AS build
ARG EXTRAS="postgres neo4j media web"
ENV UV_PROJECT_ENVIRONMENT=/opt/hubbub UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
COPY kernel kernel
COPY schemas schemas
COPY plugins plugins
COPY contrib contrib
RUN uv sync --frozen --no-dev --no-editable $(for extra in $EXTRAS; do echo --extra "$extra"; done)

FROM python:3.12-slim
COPY --from=build /opt/hubbub /opt/hubbub
ENV PATH=/opt/hubbub/bin:$PATH
RUN useradd --uid 10001 --create-home hubbub && install -d -o hubbub /config /data
USER hubbub
WORKDIR /config
ENTRYPOINT ["hubbub"]
CMD ["run"]
