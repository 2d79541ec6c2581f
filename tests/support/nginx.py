"""A real nginx on loopback, running the configuration in deploy/."""

import contextlib
import shutil
import subprocess

from tests.support.daemons import free_port, unprivileged, unprivileged_folder, wait_for_port
from tests.support.programs import ROOT, require

MAIN_CONFIGURATION = """
daemon off;
pid nginx.pid;
events {}
http {
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include site.conf;
}
"""


@contextlib.contextmanager
def running_nginx(first_port, second_port):
    """Gives its URL and the folder of its logs. Only addresses and paths differ from what users deploy."""
    # Debian keeps it off an ordinary user's PATH.
    program = shutil.which("/usr/sbin/nginx") or require("nginx")
    port = free_port()
    with unprivileged_folder() as folder:
        site = (ROOT / "deploy" / "nginx.conf").read_text()
        for deployed, local in {
            "server1:8000": f"127.0.0.1:{first_port}",
            "server2:8000": f"127.0.0.1:{second_port}",
            "listen 8080": f"listen 127.0.0.1:{port}",
            "/var/cache/nginx": str(folder),
            "/var/log/nginx": str(folder),
        }.items():
            assert deployed in site
            site = site.replace(deployed, local)
        for name, text in {"site.conf": site, "nginx.conf": MAIN_CONFIGURATION}.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o644)
        command = [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with subprocess.Popen(command, **unprivileged()) as process:
            try:
                wait_for_port(port, process)
                yield f"http://127.0.0.1:{port}", folder
            finally:
                process.terminate()
