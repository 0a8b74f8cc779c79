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

/** The v3 events that are not worth reading: tasks, which repeat the state, and pieces of text. */
function protocolRules(space: '' | ' '): SkimRule[] {
  const opening = `{"type":${space}"event"`;
  const method = `^\\${opening},${space}(?:"seq":${space}\\d+,${space})?"method":${space}`;
  const piece = `"messages",${space}"params":${space}\\{[^{]*\\{"event":${space}"content-block-(?:delta|start)"`;
  return [{ head: new RegExp(`${method}(?:"tasks"|"checkpoints"|${piece})`), unless: [opening] }];
}

/** Each v2 event repeats the whole history, and only the end of a model run has usage to count. */
export const skim: Skim = {
  marks: ['{"event":'],
  rules: [...eventRules(''), ...eventRules(' '), ...protocolRules(''), ...protocolRules(' ')],
};
