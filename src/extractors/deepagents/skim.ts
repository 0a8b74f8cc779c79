import type { Skim, SkimRule } from '../../input/skim.js';

/** Metadata that comes early, in a file whose keys were reordered, is not bulk. */
const METADATA = '"metadata":';

/** Python puts a space after each colon and comma, and JavaScript does not. */
function eventRules(space: '' | ' '): SkimRule[] {
  const head = (events: string, rest: string): RegExp =>
    new RegExp(`^\\{"event":${space}"on_(?:${events})",${space}${rest}`);
  const data = `"data":${space}\\{`;
  return [
    { head: head('chat_model_stream', data), unless: ['_tokens'] },
    { head: head('chain_stream', `"run_id":${space}"[\\w-]+"`), filler: '}' },
    {
      head: head('(?:chain|chat_model|tool)_start', data),
      filler: '',
      tail: `},${space}"name":`,
      unless: [METADATA],
    },
    {
      head: head('(?:chain|tool)_end', data),
      filler: '',
      tail: `},${space}"run_id":`,
      unless: [METADATA],
    },
  ];
}

/** The v3 events that only repeat the state, or hold pieces of text. */
function protocolRules(space: '' | ' '): SkimRule[] {
  const opening = `{"type":${space}"event"`;
  const method = `^\\${opening},${space}(?:"seq":${space}\\d+,${space})?"method":${space}`;
  const piece = `"messages",${space}"params":${space}\\{[^{]*\\{"event":${space}"content-block-(?:delta|start)"`;
  return [
    { head: new RegExp(`${method}(?:"tasks"|"tools"|"checkpoints"|${piece})`), unless: [opening] },
  ];
}

/** Python's `stream(version="v2")`. A tool's result is printed with no response metadata. */
const STREAM_PART = /\{"type": "(?:messages|updates)", "ns": \[[^\]]*\], "data": /;
const STREAM_PART_RULES: SkimRule[] = [
  {
    opening: STREAM_PART,
    head: /(?:\{"tools": \{(?:"files": \{\}, )?"messages": )?\["content='/,
    bulk: 'string',
    filler: '',
    unless: [' response_metadata='],
  },
  { opening: STREAM_PART, head: /\[/, bulk: 'none', repetitive: true },
];

const TEXT = /"(?:content|text)": ?"/g;
/** What has no id is known by its text. A row always has one, and so has an event that is whole. */
const ROW = /^\{(?:"\w+": ?(?:"[^"\\]*"|null|\[[^[\]{]*\]), ?)*"(?:run_type|dotted_order)":/;
const TRIMMED_EVENT = /^(?!.*"run_id": ?"[\w-]+", ?"(?:name|tags|metadata)":)/s;

/** Of a graph's messages, only a summary and a reply with no id are known by their text. */
const PROTOCOL_TEXT = [
  String.raw`"(?:Human|Tool)Message"\],"kwargs":\{"content":"`,
  String.raw`"kwargs":\{"id":"[\w-]+","content":(?:\[\{"type":"text","text":)?"`,
  String.raw`"content_blocks":\[\{"type":"text","text":"`,
  String.raw`"content-block-finish","index":\d+,"content":\{"type":"text","text":"`,
].join('|');

/** Each v2 event repeats the whole history, and only the end of a model run has usage to count. */
export const skim: Skim = {
  marks: ['{"event":'],
  rules: [
    ...STREAM_PART_RULES,
    ...eventRules(''),
    ...eventRules(' '),
    ...protocolRules(''),
    ...protocolRules(' '),
  ],
  unread: [
    { head: ROW, before: TEXT },
    { head: /^\{"event": ?"on_/, before: TEXT, unless: TRIMMED_EVENT },
    {
      // A stream is known by its first record, so that one stays whole.
      head: /^\{"type":"event","seq":[1-9]\d*,"method":/,
      before: new RegExp(PROTOCOL_TEXT, 'g'),
      unless: /"summarization"/,
    },
  ],
};
