# nightrun with the libraries for PostgreSQL. Build on it for your own programs:
#   podman build --tag registry.example.com/nightrun:1 .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/nightrun && /opt/nightrun/bin/pip install --no-cache-dir '.[postgres,kubernetes,oidc]'

FROM python:3.13-slim
COPY --from=build /opt/nightrun /opt/nightrun
RUN useradd --uid 10001 --create-home nightrun
ENV PATH=/opt/nightrun/bin:$PATH
USER 10001
WORKDIR /home/nightrun
EXPOSE 8432
CMD ["nightrun", "serve"]
