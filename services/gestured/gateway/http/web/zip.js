// A zip whose files are stored as they are: video does not compress further.

const CRC_TABLE = Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});
const crc32 = (bytes) => ~bytes.reduce((crc, byte) => CRC_TABLE[(crc ^ byte) & 255] ^ (crc >>> 8), -1);
const u16 = (value) => [value & 255, (value >>> 8) & 255];
const u32 = (value) => [...u16(value), ...u16(value >>> 16)];
const VERSION = u16(20), UTF8_NAMES = u16(0x800), STORED = u16(0), FIRST_OF_1980 = u32(0x210000);

export async function zip(files) {
  const body = [], index = [];
  let offset = 0, indexSize = 0;
  for (const { path, blob } of files) {
    const name = new TextEncoder().encode(path);
    const crc = crc32(new Uint8Array(await blob.arrayBuffer()));
    const sizes = [...u32(blob.size), ...u32(blob.size), ...u16(name.length), ...u16(0)];
    const entry = [...VERSION, ...UTF8_NAMES, ...STORED, ...FIRST_OF_1980, ...u32(crc), ...sizes];
    const header = Uint8Array.of(...u32(0x04034b50), ...entry, ...name);
    const listing = Uint8Array.of(
      ...u32(0x02014b50), ...VERSION, ...entry, ...Array(10).fill(0), ...u32(offset), ...name,
    );
    body.push(header, blob);
    index.push(listing);
    offset += header.length + blob.size;
    indexSize += listing.length;
  }
  const counts = [...u16(files.length), ...u16(files.length)];
  const end = Uint8Array.of(...u32(0x06054b50), ...u32(0), ...counts, ...u32(indexSize), ...u32(offset), 0, 0);
  return new Blob([...body, ...index, end], { type: "application/zip" });
}
