const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** Undefined unless the bytes are JSON in valid UTF-8: a damaged id would count a call twice. */
export function parseBytes(bytes: Buffer, start = 0, end = bytes.length): unknown {
  try {
    return JSON.parse(utf8.decode(bytes.subarray(start, end)));
  } catch {
    return undefined;
  }
}

/** Parses UTF-8 that was read as Latin-1, which is the quick way to search and cut it. */
export function parseLatin1(text: string): unknown {
  return parseBytes(Buffer.from(text, 'latin1'));
}
