import type { Skim } from '../../input/skim.js';

/** Where a string that no rule reads begins. A refusal by `delegate_task` is read. */
const BULK = /"(system_prompt|reasoning|role": "tool", "content)": "(?!\{\\"error)/g;
/** This stands in no string, whose quotes are escaped: it ends the string, or shows a torn line. */
const STRING_END = '", "';
const NEXT_KEY = new Map<unknown, string>([
  ['system_prompt', 'parent_session_id"'],
  ['reasoning', 'reasoning_content"'],
]);

/** A line is a whole session, so its bulk lies in many places. */
export const skim: Skim = { marks: [], rules: [], shorten };

function shorten(line: string): string {
  let kept = '';
  let from = 0;
  BULK.lastIndex = 0;
  for (let match; (match = BULK.exec(line));) {
    const start = BULK.lastIndex;
    const end = line.indexOf(STRING_END, start);
    if (end === -1) break;
    BULK.lastIndex = end;
    const nextKey = NEXT_KEY.get(match[1]) ?? 'tool_call_id"';
    if (!line.startsWith(nextKey, end + STRING_END.length)) continue;
    kept += line.slice(from, start);
    from = end;
  }
  return kept + line.slice(from);
}
