"""The Linux sandbox: Landlock limits what can be read, and seccomp everything else.

Both need no privilege and no namespace. The rules are built once, in the warm interpreter, and each
worker applies them to itself for good before it receives any student code.
"""

import ctypes
import errno
import os
import re
import resource
import struct
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

import numpy as np

NOBODY = 65534
MAX_OPEN_FILES = 256  # each takes kernel memory, which the limit on a worker's own does not count
LANDLOCK_CREATE, LANDLOCK_ADD, LANDLOCK_RESTRICT = 444, 445, 446  # the same on every architecture
READ_FILE, READ_DIR = 4, 8
PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 1, 22, 38
SECCOMP_ALLOW, SECCOMP_ERRNO = 0x7FFF0000, 0x50000
EQUAL, MASKED_EQUAL = 4, 7
OWN_PID = 0x7EADBEE5  # stands in the compiled filter for a number that each worker fills in

# Memory, time, signal handling, open descriptors and looking at paths. Every other call fails with EPERM,
# which covers sockets, processes, threads, ptrace, io_uring, and chmod and utime, which Landlock misses.
ALLOWED_CALLS = """
    brk mmap mprotect mremap munmap madvise futex getrandom sched_yield sched_getaffinity exit exit_group
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage alarm setitimer
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack pause restart_syscall poll ppoll select pselect6
    read readv pread64 write writev lseek close dup dup2 dup3 fstat getdents64
    stat lstat newfstatat statx access faccessat faccessat2 readlink readlinkat getcwd
    getpid getppid gettid getuid geteuid getgid getegid uname sysinfo getrlimit
"""

libc = ctypes.CDLL(None, use_errno=True)


class Unavailable(Exception):
    """This machine cannot confine a worker. The message says why."""


def _checked(result: int, what: str) -> int:
    if result < 0:
        raise Unavailable(f"{what} failed: {os.strerror(ctypes.get_errno())}")
    return result


def _prctl(*arguments: object) -> int:
    padded = [ctypes.c_ulong(a) if isinstance(a, int) else a for a in (*arguments, 0, 0, 0)[:5]]
    return _checked(libc.prctl(*padded), "prctl")


def die_with_parent() -> None:
    _prctl(PR_SET_PDEATHSIG, 9)


class ReadableOnly(PathFinder):
    """A package that a worker may not read is absent, as optional imports such as numpy's own expect."""

    @classmethod
    def find_spec(cls, *arguments: Any, **options: Any) -> ModuleSpec | None:
        spec = super().find_spec(*arguments, **options)
        if spec and spec.origin and os.path.isfile(spec.origin):
            try:
                os.close(os.open(spec.origin, os.O_RDONLY))
            except PermissionError:
                return None
        return spec


class Confinement:
    def __init__(self, allowed: list[str], private: list[str] | None) -> None:
        """With `private`, Landlock may be absent: root becomes nobody, who must be locked out of those paths."""
        if any(name.partition(".")[0] == "grader" for name in allowed):
            raise Unavailable("allowing the package grader would show students the solutions")
        self.private = private
        self.filter = _seccomp_filter()
        self.ruleset: int | None = None
        try:
            self.ruleset = _landlock_ruleset(allowed)
        except Unavailable:
            if private is None:
                raise
        sys.meta_path[sys.meta_path.index(PathFinder)] = ReadableOnly
        self._rehearse()

    def _rehearse(self) -> None:
        """A machine that refuses a step, or hides the library from workers, must not cost a student points."""
        reading, written = os.pipe()
        if not (pid := os.fork()):
            try:
                self.apply()
                for module in (os, np):
                    os.close(os.open(str(module.__file__), os.O_RDONLY))
                os.write(written, b"confined")
            except Exception as error:
                os.write(written, str(error).encode(errors="replace"))
            finally:
                libc._exit(0)
        os.close(written)
        with open(reading, errors="replace") as pipe:
            outcome = pipe.read()
        os.waitpid(pid, 0)
        if outcome != "confined":
            raise Unavailable(f"a confined worker cannot run here: {outcome or 'it was killed'}")

    def apply(self) -> None:
        if self.private is not None:
            if os.geteuid() == 0:
                os.setgroups([])
                os.setgid(NOBODY)
                os.setuid(NOBODY)
                die_with_parent()  # a change of user clears this
            for path in self.private:
                if os.access(path, os.R_OK) or os.access(path, os.X_OK):
                    raise Unavailable(f"{path} is open to other users")
        open_files = min(MAX_OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))
        _drop_capabilities()
        _prctl(PR_SET_NO_NEW_PRIVS, 1)
        if self.ruleset is not None:
            _checked(libc.syscall(LANDLOCK_RESTRICT, self.ruleset, 0), "Landlock")
            os.close(self.ruleset)
        program = self.filter.replace(struct.pack("I", OWN_PID), struct.pack("I", os.getpid()))
        buffer = ctypes.create_string_buffer(program)
        _prctl(PR_SET_SECCOMP, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(buffer)))


def _drop_capabilities() -> None:
    """Root keeps only its pass through file modes, so that it can import from anyone's Python; Landlock rules."""
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    _checked(libc.capget(header, sets), "capget")
    kept = sets[0] & 0b110
    _checked(libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)), "capset")


def _seccomp_filter() -> bytes:
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise Unavailable("libseccomp is not installed (the package is libseccomp2 or libseccomp)") from None
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(SECCOMP_ERRNO | errno.EPERM))

    def allow(name: str, *condition: int) -> None:
        number = library.seccomp_syscall_resolve_name(name.encode())
        packed = struct.pack("IIQQ", *condition) if condition else None
        # A negative number is a call that this architecture lacks.
        if number >= 0 and library.seccomp_rule_add_array(
            context, SECCOMP_ALLOW, number, bool(packed), packed
        ):
            raise Unavailable(f"libseccomp refused the rule for {name}")

    for name in ALLOWED_CALLS.split():
        allow(name)
    writing = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
    allow("open", 1, MASKED_EQUAL, writing, 0)
    allow("openat", 2, MASKED_EQUAL, writing, 0)
    allow("prlimit64", 2, EQUAL, 0, 0)  # reading a limit, not setting one
    allow("kill", 0, EQUAL, OWN_PID, 0)
    allow("tgkill", 0, EQUAL, OWN_PID, 0)
    for command in (1, 2, 3, 1030):  # F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC; F_SETOWN could send signals
        allow("fcntl", 1, EQUAL, command, 0)
    reading, written = os.pipe()
    failed = library.seccomp_export_bpf(context, written)
    os.close(written)
    with open(reading, "rb") as program:
        if failed:
            raise Unavailable("libseccomp could not compile the filter")
        return program.read()


def _landlock_ruleset(allowed: list[str]) -> int:
    every_right = struct.pack("Q", 2**13 - 1)  # of Landlock's first version; seccomp denies the later ones
    ruleset: int = libc.syscall(LANDLOCK_CREATE, every_right, ctypes.c_size_t(8), 0)
    if ruleset < 0:
        causes = {errno.ENOSYS: "missing from this kernel", errno.EOPNOTSUPP: "switched off in this kernel"}
        raise Unavailable(f"Landlock is {causes.get(ctypes.get_errno(), 'denied to this process')}")
    for path, rights in _readable(allowed):
        if os.path.exists(path):
            descriptor = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights if os.path.isdir(path) else READ_FILE, descriptor)
            _checked(libc.syscall(LANDLOCK_ADD, ruleset, 1, rule, 0), "Landlock")
            os.close(descriptor)
    return ruleset


def _readable(allowed: list[str]) -> Iterator[tuple[str, int]]:
    """The standard library, numpy, allowed packages and shared libraries, but never all of site-packages."""
    everything = READ_FILE | READ_DIR
    standard = os.path.dirname(os.__file__)
    yield standard, READ_DIR
    for name in os.listdir(standard):
        if not name.endswith("-packages"):
            yield os.path.join(standard, name), everything
    yield from ((path, everything) for path in sys.path if path.endswith("lib-dynload"))
    yield from ((np.__path__[0] + suffix, everything) for suffix in ("", ".libs"))
    yield from ((path, everything) for path in ("/etc/ld.so.cache", "/dev/null", "/dev/urandom"))
    with open("/proc/self/maps") as maps:
        system = re.findall(r"(/\S*)/(?:libc[.-]|ld-musl)", maps.read())[:1]
    # Clusters keep the libraries that Python's own modules need on LD_LIBRARY_PATH, among who knows what.
    searched = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    for folder in {*system, os.path.join(sys.base_prefix, "lib"), *searched}:
        names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
        if folder in system and not any(name.startswith("python") for name in names):
            yield folder, READ_FILE
        else:  # site-packages may lie below
            libraries = (name for name in names if re.search(r"\.so[.\d]*$", name))
            yield from ((os.path.join(folder, name), READ_FILE) for name in libraries)
    if allowed:
        yield from ((path, READ_DIR) for path in sys.path if path.endswith("-packages"))
        yield from ((path, everything) for path in _package_paths(allowed))


def _package_paths(allowed: list[str]) -> Iterator[str]:
    """Where the allowed packages and all that they require are installed."""
    from importlib import metadata

    tops = [name.partition(".")[0] for name in allowed]
    for module in (vars(sys.modules[name]) for name in tops):
        yield from module.get("__path__") or [module.get("__file__") or os.devnull]
    owners = metadata.packages_distributions()
    wanted = [distribution for name in tops for distribution in owners.get(name, [])]
    for name in wanted:
        try:
            distribution = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue
        # Debian's packages list no files, only their top-level modules.
        modules = (distribution.read_text("top_level.txt") or "").split()
        entries = {file.parts[0] for file in distribution.files or []} | {
            module + suffix for module in modules for suffix in ("", ".py")
        }
        yield from (str(distribution.locate_file(top)) for top in entries - {"..", "__pycache__", "grader"})
        needs = (line for line in distribution.requires or [] if not re.search(r"\bextra\s*==", line))
        wanted.extend({re.split(r"[^\w.-]", line)[0] for line in needs} - set(wanted))
