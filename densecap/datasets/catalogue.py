"""Where the benchmarks' annotations and features are published."""

from dataclasses import dataclass

from densecap.download import Remote


@dataclass(frozen=True)
class FeatureSet:
    """Files to import with a preset, and the page where a person can look for them."""

    preset: str
    page: str
    files: tuple[Remote, ...]


@dataclass(frozen=True)
class Dataset:
    train: Remote
    validation: tuple[Remote, ...]
    features: dict[str, FeatureSet]


# Pinned to commits, so the hashes, which are of the files at those commits, hold.
_RAW = "https://raw.githubusercontent.com"
_PDVC = f"{_RAW}/ttengwang/PDVC/0b025c84f42fe27da51c312e8871c4b19628a04c/data"
_MART = f"{_RAW}/jayleicn/recurrent-transformer/3c31d2444c178ccbc78998d2ae1d4910b02b95ae"
_TSP = "https://github.com/HumamAlwassel/TSP/releases"
_BMT = "https://a3s.fi/swift/v1/AUTH_a235c0f452d648828f745589cde1219a/bmt"


def _clip(drive_id: str) -> FeatureSet:
    file = Remote("clipvitl14.pth", f"https://drive.google.com/uc?id={drive_id}")
    return FeatureSet("clip_l14", f"https://drive.google.com/file/d/{drive_id}/view", (file,))


def _tsn(short_name: str) -> FeatureSet:
    folder = f"http://youcook2.eecs.umich.edu/static/dat/{short_name}_densecap"
    names = [f"{split}_feat_{short_name}.tar.gz" for split in ("training", "validation")]
    files = tuple(Remote(name, f"{folder}/{name}") for name in names)
    return FeatureSet("tsn", "https://github.com/salesforce/densecap#data-preparation", files)


def _tsp() -> FeatureSet:
    names = [f"r2plus1d_34-tsp_on_activitynet-{split}_features.h5" for split in ("train", "valid")]
    files = tuple(Remote(name, f"{_TSP}/download/activitynet_features/{name}") for name in names)
    return FeatureSet("tsp", f"{_TSP}/tag/activitynet_features", files)


def _i3d() -> FeatureSet:
    name = "i3d_25fps_stack64step64_2stream_npy.zip"
    file = Remote(name, f"{_BMT}/{name}", "md5:d7266e440f8c616acbc0d8aaa4a336dc")
    return FeatureSet("i3d_bmt", "https://github.com/v-iashin/BMT", (file,))


DATASETS = {
    "activitynet": Dataset(
        train=Remote(
            "train.json",
            f"{_MART}/densevid_eval/anet_data/train.json",
            "sha256:704536b2779011c1a729c927ae30e39ea9c90c38557836bbe969499917243d69",
        ),
        validation=(
            Remote(
                "val_1.json",
                f"{_PDVC}/anet/captiondata/val_1.json",
                "sha256:466aaccb9ebe45c6db4c98488a4ddbeb5b22faffe62e1bbce81222c14fc29e1c",
            ),
            Remote(
                "val_2.json",
                f"{_PDVC}/anet/captiondata/val_2.json",
                "sha256:08fe56568bc92dd02a6150fe1094457a5f2ac72975b8778a922bc9a65aa7f0e9",
            ),
        ),
        features={
            "clip_l14": _clip("1v08rs9Hwqh3XIM-8u8rRcFZc3HWUtJo_"),
            "i3d": _i3d(),
            "tsp": _tsp(),
            "tsn": _tsn("anet"),
        },
    ),
    "youcook2": Dataset(
        train=Remote(
            "yc2_train.json",
            f"{_PDVC}/yc2/captiondata/yc2_train.json",
            "sha256:e73f2e197382289f2b0280d875bfbfe2db34f96f94341168a3407daaadc6354f",
        ),
        validation=(
            Remote(
                "yc2_val.json",
                f"{_PDVC}/yc2/captiondata/yc2_val.json",
                "sha256:8b78420881c40e7fbd0395abdb00edea5113e59094be65488955ff149c4b4288",
            ),
        ),
        features={"clip_l14": _clip("17H_lxSKFve57kHpkAD7pcYS7ijHIy4-M"), "tsn": _tsn("yc2")},
    ),
}
