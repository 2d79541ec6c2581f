"""The Khronos validator, and a reader of GLB accessors."""

import json
import struct
import subprocess

import numpy as np

from tests.support.programs import require_npm

_VALIDATE = """
const [folder, ...files] = process.argv.slice(1);
const { basename, dirname, join } = require("path");
const read = (file) => new Uint8Array(require("fs").readFileSync(file));
(async () => {
  const messages = [];
  for (const file of files) {
    const externalResourceFunction = async (uri) => read(join(dirname(file), basename(uri)));
    const report = await require(folder).validateBytes(read(file), { externalResourceFunction });
    const serious = report.issues.messages.filter((message) => message.severity < 2);
    messages.push(...serious.slice(0, 3).map((message) => ({ file, ...message })));
  }
  console.log(JSON.stringify(messages));
})();
"""
_DECODE = """
const { MeshoptDecoder } = await import(process.argv[1]);
await MeshoptDecoder.ready;
const streams = JSON.parse((await import("node:fs")).readFileSync(0, "utf8"));
const decoded = streams.map(([hex, count, stride, mode]) => {
  const target = Buffer.alloc(count * stride);
  MeshoptDecoder.decodeGltfBuffer(target, count, stride, Buffer.from(hex, "hex"), mode);
  return target.toString("hex");
});
console.log(JSON.stringify(decoded));
"""


def validator_complaints(paths):
    """Errors and warnings. Linked images are looked for beside each file."""
    command = ["node", "-e", _VALIDATE, require_npm("gltf-validator"), *paths]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def meshopt_decoded(streams):
    """For each (bytes, count, stride, mode), what meshoptimizer's own decoder makes of it."""
    request = json.dumps([(stream.hex(), *layout) for stream, *layout in streams])
    command = [
        "node",
        "--input-type=module",
        "-e",
        _DECODE,
        require_npm("meshoptimizer") / "meshopt_decoder.mjs",
    ]
    answer = subprocess.run(command, input=request.encode(), capture_output=True, check=True).stdout
    return [bytes.fromhex(each) for each in json.loads(answer)]


def _decompressed(gltf, binary):
    """The fallback buffer of a compact file."""
    views = [view for view in gltf["bufferViews"] if view["buffer"] == 1]
    sources = [view["extensions"]["EXT_meshopt_compression"] for view in views]
    streams = [
        (binary[each["byteOffset"] :][: each["byteLength"]], each["count"], each["byteStride"], each["mode"])
        for each in sources
    ]
    buffer = bytearray(gltf["buffers"][1]["byteLength"])
    for view, content in zip(views, meshopt_decoded(streams), strict=True):
        assert len(content) == view["byteLength"]
        buffer[view["byteOffset"] : view["byteOffset"] + len(content)] = content
    return buffer


def read_glb(data):
    """The JSON, and a function from an accessor's number to its array."""
    (length,) = struct.unpack_from("<I", data, 12)
    gltf, binary = json.loads(data[20 : 20 + length]), memoryview(data)[28 + length :]
    if "EXT_meshopt_compression" in gltf.get("extensionsRequired", ()):
        binary = _decompressed(gltf, binary)

    def array(number):
        accessor = gltf["accessors"][number]
        view = gltf["bufferViews"][accessor["bufferView"]]
        dtype = np.dtype(
            {5120: "i1", 5121: "u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}[accessor["componentType"]]
        )
        width = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}[accessor["type"]]
        offset = view["byteOffset"] + accessor.get("byteOffset", 0)
        strides = view.get("byteStride", width * dtype.itemsize), dtype.itemsize
        return np.ndarray((accessor["count"], width), dtype, binary, offset, strides)

    return gltf, array
