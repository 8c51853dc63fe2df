"""The 50 tasks of play.yaml, for pyinfra."""

from pathlib import Path

from pyinfra import host
from pyinfra.operations import files, iptables

here: Path = Path(__file__).parent

for port in range(8000, 8020):
    iptables.rule(chain="INPUT", protocol="tcp", destination_port=port, jump="ACCEPT")
for number in range(10):
    files.directory(f"/srv/app{number}", user="www-data", mode="755")
for number in range(10):
    files.template(
        str(here / "templates/app.conf.j2"),
        f"/srv/app{number}/app.conf",
        mode="644",
        number=number,
        inventory_hostname=host.name,
    )
for number in range(5):
    files.put(str(here / "files/notice"), f"/srv/app{number}/notice", mode="644")
for number in range(5):
    files.line("/srv/settings", line=f"^key{number}=.*", replace=f"key{number}=on")
