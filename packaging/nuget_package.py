"""The NuGet package: the library where .NET looks for `[DllImport("tensorflow")]`."""

from pathlib import Path

from archives import write_zip
from installed_tree import LICENCE, LICENCE_FILES, VERSION, Tree

DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'
OPC = "http://schemas.openxmlformats.org/package/2006"

NUSPEC = """\
<package xmlns="http://schemas.microsoft.com/packaging/2013/05/nuspec.xsd">
  <metadata>
    <id>{id}</id>
    <version>{version}</version>
    <authors>ferroflow</authors>
    <license type="expression">{licence}</license>
    <description>TensorFlow's C library rewritten in Rust, for TensorFlow.NET.</description>
  </metadata>
</package>
"""

RELATIONSHIPS = """\
<Relationships xmlns="{opc}/relationships">
  <Relationship Id="manifest" Target="/{id}.nuspec"
    Type="http://schemas.microsoft.com/packaging/2010/07/manifest" />
</Relationships>
"""


def write(tree: Tree, out_dir: Path) -> Path:
    package = f"Ferroflow.Redist.{tree.platform.rid}"
    # .NET asks for the name without a version, and never for the framework library.
    library = tree.platform.libraries[0]
    native = f"runtimes/{tree.platform.rid}/native/{library.replace('.2', '')}"
    nuspec = f"{package}.nuspec"
    files = {
        nuspec: xml(NUSPEC.format(id=package, version=VERSION, licence=LICENCE)),
        native: (tree.prefix / "lib" / library).read_bytes(),
        **tree.licences(),
        "_rels/.rels": xml(RELATIONSHIPS.format(opc=OPC, id=package)),
        "[Content_Types].xml": content_types([nuspec, native, *LICENCE_FILES]),
    }
    return write_zip(out_dir / f"{package}.{VERSION}.nupkg", files)


def content_types(parts: list[str]) -> bytes:
    relationships = "application/vnd.openxmlformats-package.relationships+xml"
    types = [f'<Default Extension="rels" ContentType="{relationships}" />']
    types += [f'<Override PartName="/{part}" ContentType="application/octet" />' for part in parts]
    return xml(f'<Types xmlns="{OPC}/content-types">{"".join(types)}</Types>\n')


def xml(body: str) -> bytes:
    return (DECLARATION + body).encode()
