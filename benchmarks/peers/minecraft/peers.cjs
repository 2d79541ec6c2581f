// Usage: node peers.cjs TASK ARGUMENT… It prints the task's result as JSON.
const fs = require("node:fs");
const path = require("node:path");
const { Vec3 } = require("vec3");

/** Returns a block as `name[key=value,…]`. @param {any} block @returns {string} */
function stateOf(block) {
  const pairs = Object.entries(block.getProperties()).map(([key, value]) => `${key}=${value}`);
  return `${block.name}[${pairs}]`;
}

/** Yields each column of a region with its coordinates. @param {string} file @param {string} version */
async function* columnsOf(file, version) {
  const anvil = new (require("prismarine-provider-anvil").Anvil(version))(path.dirname(file));
  const [regionX, regionZ] = path.basename(file).split(".").slice(1, 3).map(Number);
  for (let index = 0; index < 1024; index++) {
    const [x, z] = [regionX * 32 + (index % 32), regionZ * 32 + (index >> 5)];
    const raw = await anvil.loadRaw(x, z);
    const status = (raw?.value.Level?.value ?? raw?.value)?.Status.value;
    if (/^(minecraft:)?(full|postprocessed|fullchunk)$/.test(status)) yield [x, z, await anvil.load(x, z)];
  }
}

const TASKS = {
  /** The collision boxes of each state of stairs, slabs, doors and trapdoors, and the names of all blocks. */
  async boxes() {
    const [data, Block] = [require("minecraft-data")("1.21.4"), require("prismarine-block")("1.21.4")];
    const boxes = {};
    for (const kind of data.blocksArray.filter(({ name }) => /_(stairs|slab|door|trapdoor)$/.test(name))) {
      for (let id = kind.minStateId; id <= kind.maxStateId; id++) {
        const block = Block.fromStateId(id, 0);
        boxes[stateOf(block)] = block.shapes;
      }
    }
    return { boxes, names: data.blocksArray.map(({ name }) => name) };
  },

  /** Writes each column's state ids to `output`, indexed [x, z, y] from y = −64 to 319. */
  async region(file, version, output) {
    const [Block, columns, states] = [require("prismarine-block")(version), [], {}];
    for await (const [x, z, column] of columnsOf(file, version)) {
      const [ids, at, low] = [new Uint16Array(256 * 384), new Vec3(0, 0, 0), column.minY ?? 0];
      for (let index = 0; index < ids.length; index++) {
        at.set(Math.floor(index / 384) >> 4, (index % 384) - 64, Math.floor(index / 384) & 15);
        if (at.y >= low && at.y < low + (column.worldHeight ?? 256)) ids[index] = column.getBlockStateId(at);
      }
      for (const id of new Set(ids)) states[id] ??= stateOf(Block.fromStateId(id, 0));
      fs.appendFileSync(output, ids);
      columns.push([x, z]);
    }
    return { columns, states };
  },

  /** The states of a Sponge schematic's blocks, in the order [x, z, y]. */
  async schematic(file) {
    const schematic = await require("prismarine-schematic").Schematic.read(fs.readFileSync(file));
    const [{ size }, states] = [schematic, []];
    for (let x = 0; x < size.x; x++) {
      for (let z = 0; z < size.z; z++) {
        for (let y = 0; y < size.y; y++) states.push(stateOf(schematic.getBlock(schematic.start().offset(x, y, z))));
      }
    }
    return states;
  },

  /** Loads and meshes a region as prismarine-viewer's worker does. */
  async mesh(file, version) {
    const { World } = require("prismarine-viewer/viewer/lib/world");
    const { getSectionGeometry } = require("prismarine-viewer/viewer/lib/models");
    const models = require(`prismarine-viewer/public/blocksStates/${version}.json`);
    const [world, columns] = [new World(version), []];
    for await (const [x, z, column] of columnsOf(file, version)) {
      world.addColumn(x * 16, z * 16, column.toJson());
      columns.push([x, z, column]);
    }
    let triangles = 0;
    for (const [x, z, column] of columns) {
      column.sections.forEach((section, y) => {
        if (section) triangles += getSectionGeometry(x * 16, y * 16, z * 16, world, models).indices.length / 3;
      });
    }
    return triangles;
  },
};

TASKS[process.argv[2]](...process.argv.slice(3)).then((result) => console.log(JSON.stringify(result)));
