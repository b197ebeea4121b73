"""Starts the app and its engines as forks of warm processes, which have done their imports already.

A new engine spends seconds on `import tvm`. So conftest.py runs this file once for the app and once for each engine,
as a server, and replaces `subprocess.Popen` with the `Popen` below:

    subprocess.run([sys.executable, "app.py", "info", "near-miss"])  # a fork of the app, which asks for a Relay fork

A fork runs the real script, with its own arguments, folder, environment, descriptors and exit status. But a fork is not
the caller's child, is not in the caller's process group, and shares the server's imports and hash seed. A test that
depends on such things is marked `fresh`, and gets new processes.

The servers of the engines run this file too, so it imports the standard library only.
"""

import fcntl
import gc
import importlib
import inspect
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import types
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Client, Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SERVERS = "PASSLENS_TEST_SERVERS"  # a variable that holds {key: socket path}. Without it, every process is new
READ_AT_START = ("PYTHON", "LC_", "LANG", "LD_", "TVM_", "OMP_", "HOME", "TMPDIR")  # a fork would miss a change


def key_of(python, script):
    """An environment's `python` is a link to the system's, so only the folder is resolved."""
    return json.dumps([os.path.realpath(Path(python).parent), Path(python).name, os.path.realpath(script)])


def start_up_variables(environment):
    return {name: value for name, value in environment.items() if name.startswith(READ_AT_START)}


class Popen(subprocess.Popen):
    """Asks a server for a fork if there is a server for the command, and otherwise starts the command as usual."""

    _server = None
    _variables = start_up_variables(os.environ)
    _parameters = inspect.signature(subprocess.Popen._execute_child)

    def _execute_child(self, *arguments):
        call = self._parameters.bind(self, *arguments).arguments
        command, environment = call["args"], os.environ if call["env"] is None else call["env"]
        is_script = isinstance(command, list) and len(command) > 1
        address = is_script and json.loads(environment.get(SERVERS, "{}")).get(key_of(*command[:2]))
        if not address or call["preexec_fn"] or start_up_variables(environment) != self._variables:
            return super()._execute_child(*arguments)

        streams = enumerate((call["p2cread"], call["c2pwrite"], call["errwrite"]))
        descriptors = {number: number if given == -1 else given for number, given in streams}
        descriptors.update({number: number for number in call["pass_fds"]})
        argv, folder = [os.fspath(word) for word in command[1:]], os.path.abspath(call["cwd"] or ".")
        self._server = Client(address)
        self._server.send((argv, folder, dict(environment), list(descriptors)))
        for descriptor in descriptors.values():
            send_handle(self._server, descriptor, None)
        self.pid = self._server.recv()
        pipes = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
        return self._close_pipe_fds(*(call[name] for name in pipes))

    def poll(self):
        return self._status(0) if self._server else super().poll()

    def wait(self, timeout=None):
        if not self._server:
            return super().wait(timeout)
        if self._status(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _status(self, timeout):
        # The status is read once, under the lock. The server then hangs up, which wakes any other thread that waits.
        if self.returncode is None and self._server.poll(timeout):
            with self._waitpid_lock:
                if self.returncode is None:
                    self.returncode = self._server.recv()
        return self.returncode


@contextmanager
def servers(programs):
    """Runs a server for each (python, script, role), where a role is a dialect or `app`. Yields `SERVERS`'s value."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        addresses = {}
        for number, (python, script, role) in enumerate(programs):
            address = addresses[key_of(python, script)] = os.path.join(folder, str(number))
            with socket.create_server(address, family=socket.AF_UNIX) as listener:
                server = subprocess.Popen(
                    [python, __file__, str(listener.fileno()), role],
                    cwd=folder,  # importing Relay makes folders here
                    env={"TEST_DATA_ROOT_PATH": os.path.join(folder, "test-data"), **os.environ},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,
                )
            stack.enter_context(server)
            stack.callback(server.kill)
        yield json.dumps(addresses)


def import_package(name, *left_out):
    for module in pkgutil.iter_modules(importlib.import_module(name).__path__):
        if module.name in left_out:
            continue
        if module.ispkg:
            import_package(f"{name}.{module.name}", *left_out)
        else:
            importlib.import_module(f"{name}.{module.name}")


def warm_up(role):
    if role == "app":
        sys.path[0] = str(ROOT)
        import_package("passlens", "probe", "examples", "pytest_plugin", "__main__")
    else:
        importlib.import_module(f"tvm.{role}")
        importlib.import_module("tvm.relax")  # Relay would, for seconds, at the first call of a global function
        sys.modules["_passlens"] = package = types.ModuleType("_passlens")  # the name that boot.py gives passes/
        package.__path__ = [str(ROOT / "passes")]
        import_package("_passlens.probe", "boot", "dialects", "onnx_file", "tflite_file", "pytorch_file")
    gc.freeze()  # or each fork's collector would touch, and so copy, every page


def serve(listener, role):
    """Returns only in a fork, which is then ready to run `sys.argv`."""
    is_warm = False
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:  # standard input closes when pytest ends
        if not is_warm:  # not before the first request, since many runs need only one dialect
            warm_up(role)
            is_warm = True
        caller = Connection(listener.accept()[0].detach())
        if os.fork() == 0:
            listener.close()
            return fork_and_report(caller)
        caller.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    sys.exit()


def fork_and_report(caller):
    """Returns only in the fork. Its parent tells the caller its exit status, and kills it if the caller ends first."""
    argv, folder, environment, numbers = caller.recv()
    descriptors = {}
    for number in numbers:  # each is moved clear of the numbers at which the fork needs them
        received = recv_handle(caller)
        descriptors[number] = fcntl.fcntl(received, fcntl.F_DUPFD, max(numbers) + 1)
        os.close(received)

    if (pid := os.fork()) == 0:
        os.setsid()  # so that a signal to the fork's group never reaches the server
        caller.send(os.getpid())
        caller.close()
        for number, descriptor in descriptors.items():
            os.dup2(descriptor, number)
            os.close(descriptor)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.argv = argv
        return

    def kill_when_caller_ends():
        caller.poll(None)
        with suppress(ProcessLookupError):  # the caller hung up because the fork had ended
            os.kill(pid, signal.SIGKILL)

    for descriptor in descriptors.values():
        os.close(descriptor)
    threading.Thread(target=kill_when_caller_ends, daemon=True).start()
    with suppress(OSError):
        caller.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def run_script():
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()  # Python's own `random` is seeded anew by the fork
    script = os.path.abspath(sys.argv[0])
    sys.path[0] = os.path.dirname(script)
    exec(compile(Path(script).read_bytes(), script, "exec"), {"__name__": "__main__", "__file__": script})


if __name__ in ("__main__", "__mp_main__"):  # the page's workers are new processes, which import their parent's main
    subprocess.Popen = Popen
if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
    run_script()
