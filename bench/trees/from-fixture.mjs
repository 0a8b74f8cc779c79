import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const FIXTURES = join(import.meta.dirname, '../../fixtures');
/** Where fixtures have a few words, real traces have prompts and tool output. */
const TEXT_KEYS = new Set(['content', 'text', 'aggregated_output', 'system_prompt']);
const TEXT_ATTRIBUTE = /(?:input|output)\.value$|\.content$|\.messages$/;
const ID =
  /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=")[0-9a-f]{32}(?=")|(?<=(?:msg|resp|chatcmpl|gen|runtime|invocation|\d{8}_\d{6})[-_])[\w-]*\d[\w-]*|(?<=")g[0-9a-f]{16}(?=")/g;

/** Repeats a recorded fixture under new ids, with text of realistic length put into it. */
export function repeatedFixture(name) {
  const folder = join(FIXTURES, name);
  const { observed, provable } = JSON.parse(readFileSync(`${folder}.truth.json`, 'utf8'));
  const [file] = readdirSync(folder, { recursive: true }).filter((it) => it.endsWith('.jsonl'));
  const recording = readFileSync(join(folder, file), 'utf8').trimEnd();

  return (random, { bytes, write, bill }) => {
    const out = write(`${random.hex(2)}/${random.hex(12)}.jsonl`);
    do {
      const newId = remembering((id) => id.replace(/[^-_]/g, () => random.hex(1)));
      const lengthen = remembering((text) => `${text}\n${random.toolOutput()}`);
      for (const line of recording.replace(ID, newId).split('\n')) {
        const record = JSON.parse(line, (key, value) => withText(key, value, lengthen));
        out.addLine(/^\{"\w+": /.test(line) ? withSpaces(record) : JSON.stringify(record));
      }
      bill(
        provable.input_tokens ?? observed.input_tokens,
        provable.output_tokens ?? observed.output_tokens,
      );
    } while (out.bytes < bytes);
    out.close();
  };
}

function withText(key, value, lengthen) {
  if (typeof value === 'string')
    return TEXT_KEYS.has(key) && /^[^{]/.test(value) ? lengthen(value) : value;
  if (!TEXT_ATTRIBUTE.test(value?.key) || !value.value?.stringValue) return value;
  return { ...value, value: { stringValue: lengthen(value.value.stringValue) } };
}

/** As Python writes it. */
function withSpaces(record) {
  return JSON.stringify(record, undefined, 1).replace(/,\n */g, ', ').replace(/\n */g, '');
}

function remembering(make) {
  const made = new Map();
  return (text) => made.get(text) ?? made.set(text, make(text)).get(text);
}
