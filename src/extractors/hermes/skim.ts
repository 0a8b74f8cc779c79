import type { Skim } from '../../input/skim.js';

const EXPORT = /^\{"id": "[^"]*", "source": /;
/** A refusal by `delegate_task` is read. */
const NEVER_READ = String.raw`"(?:system_prompt|reasoning(?:_content)?)": "|"role": "tool", "content": "(?!\{\\"error)`;
/** Other messages are read for the notice of the turn limit, and to follow a compaction. */
const MESSAGES = String.raw`"role": "(?:user|assistant)", "content": "(?!You)`;
const COMPACTION = /\[CONTEXT |"compacted":(?! 0[,}])/;

/** A line is a whole session, so its bulk lies in many places. */
export const skim: Skim = {
  marks: [],
  rules: [],
  unread: [
    { head: EXPORT, before: new RegExp(`${NEVER_READ}|${MESSAGES}`, 'g'), unless: COMPACTION },
    { head: EXPORT, before: new RegExp(NEVER_READ, 'g') },
  ],
};
