# SketchLog from its makers' PyPI package, run as their own image runs it. ../run fills rootfs.
FROM scratch
COPY rootfs /
ENV PATH=/opt/sketchlog/bin
USER 10001:10001
CMD ["uvicorn", "sketchlog.server:app", "--host", "0.0.0.0", "--port", "8000"]
