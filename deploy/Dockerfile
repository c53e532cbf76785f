FROM python:3.11.13-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/gestured \
    && pip --python /opt/gestured/bin/python install --no-cache-dir --constraint constraints.txt .

FROM python:3.11.13-slim-bookworm
COPY --from=build /opt/gestured /opt/gestured
ENV PATH=/opt/gestured/bin:$PATH GESTURED_HOST=0.0.0.0
USER 65532:65532
EXPOSE 8080 50051
# Only the port is tried, so that this holds with TLS too. /readyz says whether models are served.
HEALTHCHECK --interval=10s --timeout=3s --start-period=10s \
    CMD ["python", "-c", "import socket; socket.create_connection(('127.0.0.1', 8080), 2)"]
ENTRYPOINT ["gestured"]
CMD ["serve"]
