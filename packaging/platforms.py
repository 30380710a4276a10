"""What each package format calls each system that ferroflow is built for."""

from dataclasses import dataclass

# The names by which the loader looks for the libraries. The first holds all the code.
LIBRARIES = {
    "linux": ("libtensorflow.so.2", "libtensorflow_framework.so.2"),
    "darwin": ("libtensorflow.2.dylib", "libtensorflow_framework.2.dylib"),
    "win32": ("tensorflow.dll",),
}


@dataclass(frozen=True)
class Platform:
    name: str
    # These three are spelled as in package.json.
    os: str
    cpu: str
    libc: str | None
    # .NET's runtime identifier.
    rid: str
    wheel_tags: tuple[str, ...]

    @property
    def libraries(self) -> tuple[str, ...]:
        return LIBRARIES[self.os]

    @property
    def command(self) -> str:
        return "ferroflow.exe" if self.os == "win32" else "ferroflow"


def manylinux(machine: str) -> tuple[str, ...]:
    # pip before 20.3, as on RHEL 8 and Ubuntu 20.04, knows only the second.
    return (f"manylinux_2_17_{machine}", f"manylinux2014_{machine}")


PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("linux-x86_64", "linux", "x64", "glibc", "linux-x64", manylinux("x86_64")),
        Platform("linux-aarch64", "linux", "arm64", "glibc", "linux-arm64", manylinux("aarch64")),
        Platform(
            "linux-musl-x86_64", "linux", "x64", "musl", "linux-musl-x64", ("musllinux_1_2_x86_64",)
        ),
        Platform("windows-x86_64", "win32", "x64", None, "win-x64", ("win_amd64",)),
        Platform("darwin-arm64", "darwin", "arm64", None, "osx-arm64", ("macosx_11_0_arm64",)),
    )
}
