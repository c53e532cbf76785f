FROM python:3.14.8-slim-trixie AS build
WORKDIR /source
COPY . .
# The install also fetches the hand tracker. Offline, its files go in deploy/tracker.
RUN if [ -d deploy/tracker ]; then export GESTURED_TRACKER_SOURCE=/source/deploy/tracker; fi \
    && python -m venv --without-pip /opt/gestured \
    && pip --python /opt/gestured/bin/python install --no-cache-dir --constraint constraints.txt .

FROM python:3.14.8-slim-trixie
COPY --from=build /opt/gestured /opt/gestured
ENV PATH=/opt/gestured/bin:$PATH GESTURED_HOST=0.0.0.0
# A new volume takes its owner from here.
RUN install -d -o 65532 -g 65532 /tracker
USER 65532:65532
EXPOSE 8080 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["gestured", "ready"]
ENTRYPOINT ["gestured"]
CMD ["serve"]
