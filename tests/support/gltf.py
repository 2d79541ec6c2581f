"""The Khronos validator, and a reader of GLB accessors."""

import json
import struct
import subprocess

import numpy as np

from tests.support.programs import require_npm

_VALIDATE = """
const [folder, ...files] = process.argv.slice(1);
(async () => {
  const messages = [];
  for (const file of files) {
    const report = await require(folder).validateBytes(new Uint8Array(require("fs").readFileSync(file)));
    const serious = report.issues.messages.filter((message) => message.severity < 2);
    messages.push(...serious.slice(0, 3).map((message) => ({ file, ...message })));
  }
  console.log(JSON.stringify(messages));
})();
"""


def validator_complaints(paths):
    """Errors and warnings."""
    command = ["node", "-e", _VALIDATE, require_npm("gltf-validator"), *paths]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def read_glb(data):
    """The JSON, and a function from an accessor's number to its array."""
    (length,) = struct.unpack_from("<I", data, 12)
    gltf = json.loads(data[20 : 20 + length])

    def array(number):
        accessor = gltf["accessors"][number]
        view = gltf["bufferViews"][accessor["bufferView"]]
        dtype = np.dtype({5123: "<u2", 5125: "<u4", 5126: "<f4"}[accessor["componentType"]])
        width = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}[accessor["type"]]
        offset = 28 + length + view["byteOffset"] + accessor.get("byteOffset", 0)
        strides = view.get("byteStride", width * dtype.itemsize), dtype.itemsize
        return np.ndarray((accessor["count"], width), dtype, data, offset, strides)

    return gltf, array
