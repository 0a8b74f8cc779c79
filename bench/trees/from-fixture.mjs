import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const FIXTURES = join(import.meta.dirname, '../../fixtures');
/** Where fixtures have a few words, real traces have prompts and tool output. */
const TEXT_KEYS = new Set(['content', 'text', 'aggregated_output', 'system_prompt']);
const TEXT_ATTRIBUTE = /(?:input|output)\.value$|\.content$|\.messages$/;
/** A piece of a streamed reply is a few words in real traces too. */
const STREAMED_PIECE = /^.{0,400}?(?:delta"|on_chat_model_stream)/;
const PRINTED_TOOL_RESULT = /^content='([^']*)'( .*tool_call_id=.*)$/s;
const UUID = /^[0-9a-f]{8}-[0-9a-f-]{27}$/;
const ID =
  /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=")[0-9a-f]{32}(?=")|(?<=(?:msg|prt|ses|resp|chatcmpl|gen|runtime|invocation|\d{8}_\d{6})[-_])[\w-]*\d[\w-]*|(?<=")g[0-9a-f]{9,16}(?=")/g;

/** Repeats a recorded fixture under new ids, with text of realistic length put into it. */
export function repeatedFixture(name) {
  const folder = join(FIXTURES, name);
  const { observed, provable } = JSON.parse(readFileSync(`${folder}.truth.json`, 'utf8'));
  const [file] = readdirSync(folder, { recursive: true }).filter((it) => it.endsWith('.jsonl'));
  const recording = readFileSync(join(folder, file), 'utf8').trimEnd();

  return (random, { bytes, write, bill }) => {
    const out = write(`${random.hex(2)}/${random.hex(12)}.jsonl`);
    do {
      const newId = remembering((id) => renewed(id, random));
      const lengthen = remembering((text) => `${text}\n${random.toolOutput()}`);
      for (const line of recording.replace(ID, newId).split('\n')) {
        const grow = STREAMED_PIECE.test(line) ? (text) => text : lengthen;
        const record = JSON.parse(line, (key, value) => withText(key, value, grow));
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

/** A UUID keeps its time and its version. A short id grows, so that no two are the same. */
function renewed(id, random) {
  const scrambled = (part) => part.replace(/[^-_]/g, () => random.hex(1));
  if (!UUID.test(id)) return scrambled(id.padEnd(12, '0'));
  return id[14] === '7' ? id.slice(0, 20) + scrambled(id.slice(20)) : scrambled(id);
}

function withText(key, value, lengthen) {
  const [, result, rest] = (typeof value === 'string' && PRINTED_TOOL_RESULT.exec(value)) || [];
  if (result) return `content=${asPython(lengthen(result))}${rest}`;
  if (typeof value === 'string')
    return TEXT_KEYS.has(key) && /^[^{]/.test(value) ? lengthen(value) : value;
  if (!TEXT_ATTRIBUTE.test(value?.key) || !value.value?.stringValue) return value;
  return { ...value, value: { stringValue: lengthen(value.value.stringValue) } };
}

function asPython(text) {
  return `'${text.replace(/['\\]/g, '\\$&').replaceAll('\n', '\\n')}'`;
}

/** As Python writes it. */
function withSpaces(record) {
  return JSON.stringify(record, undefined, 1).replace(/,\n */g, ', ').replace(/\n */g, '');
}

function remembering(make) {
  const made = new Map();
  return (text) => made.get(text) ?? made.set(text, make(text)).get(text);
}
