"""What each public set is, which files can hold it, and where they come from."""

from collections.abc import Callable
from dataclasses import dataclass

from . import _upstream
from ._archives import BOTNET_ZIP


@dataclass(frozen=True)
class Source:
    """One group of files that holds a set. `read` takes their paths, in order."""

    files: tuple[str, ...]
    read: Callable[..., _upstream.Labelled]
    sha256: str | None = None  # of the first file, checked before it is read
    digest: str | None = None  # of the prepared rows, for files whose compression or line ends vary


@dataclass(frozen=True)
class Download:
    """One file and its mirrors. A mirror may serve a zip archive that contains the file."""

    file: str
    sha256: str
    urls: tuple[str, ...]


@dataclass(frozen=True)
class PublicSet:
    name: str
    title: str
    shape: tuple[int, int]
    k: int
    sources: tuple[Source, ...]  # in order of preference
    downloads: tuple[Download, ...]
    download_bytes: int  # approximate
    archive: str = ""  # the upstream zip file, which holds the last of the sources
    class_sizes: tuple[int, ...] | None = None


SAMPLE = Source(("sample.npz",), _upstream.read_sample)

_UCI = "https://archive.ics.uci.edu/static/public"

_CELLTYPE_PICKLE = Download(
    "celltype_processed.pkl",
    "862bf3bdc5af362400361079da912999e50e48573846a7c0f69bca4824d34fea",
    (
        "https://raw.githubusercontent.com/thupchnsky/mufc/"
        "700db1f95459bf1d5124c0e56802fd83a6c4bbcc/celltype_processed.pkl",
    ),
)
_CELLTYPE = PublicSet(
    "celltype",
    "Celltype",
    shape=(12_009, 10),
    k=4,
    sources=(Source((_CELLTYPE_PICKLE.file,), _upstream.read_celltype, sha256=_CELLTYPE_PICKLE.sha256),),
    downloads=(_CELLTYPE_PICKLE,),
    download_bytes=1_940_897,
    class_sizes=(3319, 2189, 2107, 4394),
)

_COVTYPE_DATA = Download(
    "covtype.data.gz",
    "614360d0257557dd1792834a85a1cdebfadc3c4f30b011d56afee7ffb5b15771",
    ("https://ndownloader.figshare.com/files/5976039", f"{_UCI}/31/covertype.zip"),
)
_COVTYPE_DIGEST = "262d653c4d7b1dfb8402f917f93b51d28e1e255308fb199f1c7fe9f447568397"
_COVTYPE = PublicSet(
    "covtype",
    "Covtype",
    shape=(15_120, 52),
    k=7,
    sources=(
        Source(("train.csv",), _upstream.read_covtype, digest=_COVTYPE_DIGEST),
        Source((_COVTYPE_DATA.file,), _upstream.read_covtype, sha256=_COVTYPE_DATA.sha256),
    ),
    downloads=(_COVTYPE_DATA,),
    download_bytes=11_000_000,
    archive="covertype.zip",
    class_sizes=(2160,) * 7,
)

_MNIST_MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist",
    "https://storage.googleapis.com/cvdf-datasets/mnist",
)
_MNIST_FILES = {
    "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
}
_MNIST_UNPACKED = tuple(file.removesuffix(".gz") for file in _MNIST_FILES)
_MNIST_DIGEST = "c553cadb47c4cbdf7dba1e7c4edadd4f2581484b27596b88b7a4553ab05971f0"
_MNIST = PublicSet(
    "mnist",
    "MNIST",
    shape=(60_000, 784),
    k=10,
    sources=(
        Source(tuple(_MNIST_FILES), _upstream.read_mnist, digest=_MNIST_DIGEST),
        Source(_MNIST_UNPACKED, _upstream.read_mnist, digest=_MNIST_DIGEST),
    ),
    downloads=tuple(
        Download(file, sha256, tuple(f"{mirror}/{file}" for mirror in _MNIST_MIRRORS))
        for file, sha256 in _MNIST_FILES.items()
    ),
    download_bytes=10_000_000,
)

_POSTURES_ZIP = "motion+capture+hand+postures.zip"
_POSTURES_CSV = Download(
    "Postures.csv",
    "7a15242abfeb6c7906777025a43524cbcd2f61f7ad3d1c32b08f1cc25918b7c2",
    (f"{_UCI}/405/{_POSTURES_ZIP}",),
)
_POSTURES = PublicSet(
    "postures",
    "Postures",
    shape=(74_975, 15),
    k=5,
    sources=(Source((_POSTURES_CSV.file,), _upstream.read_postures),),
    downloads=(_POSTURES_CSV,),
    download_bytes=15_000_000,
    archive=_POSTURES_ZIP,
)

_BOTNET_SHA256 = "64929678b081d8e579a8d7c488cf11cc588403f282d5fb065b4156edbd55de9b"
_BOTNET_FILE_ROWS = {
    "1.benign.csv": 49_548,
    "1.gafgyt.combo.csv": 59_718,
    "1.gafgyt.junk.csv": 29_068,
    "1.gafgyt.scan.csv": 29_849,
    "1.gafgyt.tcp.csv": 92_141,
    "1.gafgyt.udp.csv": 105_874,
    "1.mirai.ack.csv": 102_195,
    "1.mirai.scan.csv": 107_685,
    "1.mirai.syn.csv": 122_573,
    "1.mirai.udp.csv": 237_665,
    "1.mirai.udpplain.csv": 81_982,
}
_BOTNET = PublicSet(
    "botnet",
    "Botnet",
    shape=(1_018_298, 115),
    k=11,
    sources=(Source(tuple(_BOTNET_FILE_ROWS), _upstream.read_botnet),),
    downloads=(Download(BOTNET_ZIP, _BOTNET_SHA256, (f"{_UCI}/442/{BOTNET_ZIP}",)),),
    download_bytes=1_772_922_927,
    archive=BOTNET_ZIP,
    class_sizes=tuple(_BOTNET_FILE_ROWS.values()),
)

PUBLIC_SETS = {entry.name: entry for entry in (_CELLTYPE, _COVTYPE, _MNIST, _POSTURES, _BOTNET)}
