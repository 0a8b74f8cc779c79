/**
 * The log that `fabric-usage meter` and the Deep Agents collector write. It is this project's own
 * format: docs/reference/attempt-log.md. A request has one line before it is sent, and one like this
 * when its reply ends:
 *
 *     {"schema":"fabric-usage.attempts","version":1,"run":"5d0c…","seq":2,"time":"2027-01-14T09:30:07.415Z",
 *      "record":"attempt_end","attempt":1,"status":200,"ending":"complete",
 *      "reply":{"id":"resp_1","model":"gpt-5.4","usage_status":"final","usage":[{"input_tokens":9120,…}]}}
 */
import type { Extractor } from '../extractor.js';
import { attemptGaps } from './gaps.js';
import { HARNESS, linkLogs } from './link.js';
import { line, SCHEMA, type Line } from './records.js';
import { scanner, type Piece } from './scan.js';

export const attemptLog: Extractor<Piece[], Line> = {
  name: HARNESS,
  title: 'metered requests',
  gaps: attemptGaps,
  fields: line,
  recognises: (record) => record.schema === SCHEMA,
  scanner,
  link: linkLogs,
};
