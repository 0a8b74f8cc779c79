import type { Skim, SkimRule } from '../../input/skim.js';

const JOURNAL_NOISE: SkimRule = {
  head: /^\{"schema":"nemo\.fabric\.run",[^{}]*"sequence":[^{}]*"kind":"(?:diagnostic|resource_sample)","data":/,
  filler: 'null}',
};

/** Fabric sorts the keys of `output`, so the messages lie before these and all that is read after. */
const AFTER_MESSAGES = [
  ['langchain.deepagents', 'mode', 'deepagents'],
  ['claude', 'harness', 'claude'],
  ['codex', 'harness', 'codex'],
  ['hermes', 'mode', 'hermes'],
];

/** Rust writes no space after a comma or colon, and Python's `json.dumps` writes one. */
function resultRules(space: string): SkimRule[] {
  const untilOutput = (harness: string): string =>
    `^\\{"agent_name":${space}"[^"]*",${space}"harness":${space}"${harness}",[^{}]*"output":${space}`;
  const messages = AFTER_MESSAGES.map(([adapter, key, value]) => ({
    head: new RegExp(`${untilOutput(`nvidia.fabric.${adapter}`)}\\{"adapter":${space}"\\w+",`),
    filler: '',
    tail: `"${key}":${space}"${value}"`,
    unless: ['"artifacts":'],
  }));
  const wholeOutput = {
    head: new RegExp(untilOutput('[^"]*')),
    filler: 'null',
    tail: `,${space}"usage":${space}{"input_tokens"`,
    unless: ['"artifacts":', 'model_usage', 'nemo_fabric.', 'session_id', 'thread_id'],
  };
  return [...messages, wholeOutput];
}

export const skim: Skim = {
  marks: ['"request_id"'],
  rules: [JOURNAL_NOISE, ...resultRules(''), ...resultRules(' ')],
};
