// Decompress what viewer/packing.py has packed.

const ARRAY_TYPES = {
  int8: Int8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float64: Float64Array,
};

// Return an object with the same keys, and a typed array or a JSON value under each.
export async function unpack(packed) {
  const entries = Object.entries(packed).map(async ([name, value]) => [name, await unpackValue(value)]);
  return Object.fromEntries(await Promise.all(entries));
}

// Decompress one column or JSON value.
async function unpackValue({ type, isDelta, decimals, data }) {
  // A Blob would do, but making one waits for the browser's main process.
  const stream = new Response(fromBase64(data)).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  if (type === "json") return JSON.parse(new TextDecoder().decode(bytes));

  const ArrayType = ARRAY_TYPES[type];
  const column = new ArrayType(interleave(bytes, ArrayType.BYTES_PER_ELEMENT).buffer);
  if (isDelta) {
    for (let place = 1; place < column.length; place++) column[place] += column[place - 1];
  }
  return decimals === null ? column : divide(column, 10 ** decimals);
}

// Turn integers into the floats that they stand for.
function divide(column, divisor) {
  const floats = new Float64Array(column.length);
  for (let place = 0; place < column.length; place++) floats[place] = column[place] / divisor;
  return floats;
}

// Return the bytes that some base64 text spells.
function fromBase64(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = letters.charCodeAt(place);
  return bytes;
}

// Bring each number's bytes together again. They come as all first bytes, then all second bytes, and so on.
function interleave(planes, width) {
  if (width === 1) return planes;
  const bytes = new Uint8Array(planes.length);
  const count = planes.length / width;
  for (let plane = 0; plane < width; plane++) {
    for (let place = 0; place < count; place++) bytes[place * width + plane] = planes[plane * count + place];
  }
  return bytes;
}
