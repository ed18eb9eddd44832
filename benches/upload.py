"""Usage: upload.py BINARY. Measures the time and peak memory of uploading sheets of growing size, on Linux."""

import os
import subprocess
import sys
import time

from installation import install

SIZES = (10_000, 100_000, 1_000_000)
MIB = 2**20


def main(binary: str) -> None:
    for size in SIZES:
        with install(binary) as lectern:
            lectern.run("workspace", "create", "w")
            sheet = lectern.directory / "orders.csv"
            with sheet.open("w") as file:
                file.write("Id;Code;Customer;City;Placed;Quantity;Price;Note\n")
                for n in range(size):
                    day, price = f"{n % 28 + 1}.{n % 12 + 1}.2031", f"{n % 900},{n % 100:02}"
                    file.write(f"{n};{n:08};Customer {n % 5000};Köln;{day};{n % 50};{price};Leave it at the door\n")
            started = time.perf_counter()
            command = lectern.command("source", "upload", "orders", str(sheet), "--workspace", "w")
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as upload:
                assert upload.stdout
                assert f": {size} rows" in upload.stdout.read()
                # The larger of the command's own peak and that of the process that it reads the file in.
                peak = os.wait4(upload.pid, 0)[2].ru_maxrss * 1024
            seconds, megabytes = time.perf_counter() - started, sheet.stat().st_size / MIB
            print(f"{size} rows, {megabytes:.1f} MiB: {seconds:.1f} s, {peak / MIB:.0f} MiB at most")


if __name__ == "__main__":
    main(sys.argv[1])
