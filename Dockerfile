FROM python:3.11-slim
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[all]" \
    && useradd --system feedloom \
    && install -d -o feedloom -m 700 /data
USER feedloom
ENV FEEDLOOM_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["feedloom"]
CMD ["serve", "--host", "0.0.0.0"]
