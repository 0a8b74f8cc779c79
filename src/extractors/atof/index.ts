/**
 * NeMo Relay's event log, ATOF: https://github.com/NVIDIA/NeMo-Relay
 *
 * Each piece of work is a scope, with a start and an end that share a `uuid`. Scopes of the category
 * `llm` are model calls, and their end holds the provider's response:
 *
 *     {"atof_version":"0.1","kind":"scope","category":"llm","scope_category":"end","uuid":"03…",
 *      "parent_uuid":"8c…","timestamp":"2027-01-02T14:53:26.196021Z","name":"anthropic.messages",
 *      "data":{"id":"msg_1","model":"claude-sonnet-4-5","usage":{"input_tokens":41,…}}}
 */
import type { Extractor } from '../extractor.js';
import { partsIn } from '../forms.js';
import { atofGaps } from './gaps.js';
import { linkEvents } from './link.js';
import { event, isEvent, type EventRecord } from './records.js';
import { addEvent, type Event } from './scan.js';

export const atof: Extractor<Event[], EventRecord> = {
  name: 'atof',
  gaps: atofGaps,
  fields: event,
  recognises: isEvent,
  scanner(file) {
    const events: Event[] = [];
    return { read: (record, line) => addEvent(events, record, file, line), finish: () => events };
  },
  link(files, copies) {
    const hasDamage = files.some(({ damage }) => damage.length > 0);
    return linkEvents(partsIn(files), copies, 'atof', hasDamage);
  },
};
