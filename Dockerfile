FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/mrjobs \
    && /opt/mrjobs/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source

FROM python:3.13-slim
COPY --from=build /opt/mrjobs /opt/mrjobs
ENV PATH=/opt/mrjobs/bin:$PATH MRJOBS_HOME=/var/lib/mrjobs
RUN useradd --uid 10001 --create-home mrjobs \
    && install -d -o mrjobs -m 700 /var/lib/mrjobs \
    && install -d -o mrjobs /data/node1 /data/node2 /data/node3

# Sample data. Docker copies each folder into the empty volume that is mounted over it.
COPY --chown=mrjobs examples/data/texts/harbour.txt /data/node1/texts/
COPY --chown=mrjobs examples/data/texts/night-train.txt /data/node2/texts/
COPY --chown=mrjobs examples/data/texts/orchard.txt /data/node3/texts/
COPY --chown=mrjobs examples/data/texts/weather-station.txt /data/node3/texts/

USER mrjobs
WORKDIR /home/mrjobs
EXPOSE 8000
CMD ["mrjobs", "up", "--bind", "0.0.0.0"]
