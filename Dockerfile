# The whole `grader` command. Student code runs in the native sandbox, which needs no privilege:
#
#     docker build -t grader .
#     docker run --rm --network none --user "$(id -u)" -v "$PWD:/work" grader check work.py
#
# The image holds the solutions, so keep it from students. BASE needs Python 3.10 or later, pip and libseccomp.
ARG BASE=python:3.12-slim
FROM ${BASE}

COPY . /tmp/source
RUN python3 -m pip install --no-cache-dir "/tmp/source[server]" \
    && rm -r /tmp/source \
    && python3 -c "import compileall, os; compileall.compile_dir(os.path.dirname(os.__file__), quiet=2)" \
    && install -d -m 1777 /work

USER 65534:65534
WORKDIR /work
ENTRYPOINT ["grader"]
CMD ["--help"]
