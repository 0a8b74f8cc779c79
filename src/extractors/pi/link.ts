/** Makes one run of each session's file and streams. A fork is a run of its own. */
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { aheadOf, entriesIn, linkParts, ofForm } from '../forms.js';
import { piGaps } from './gaps.js';
import type { PiPart } from './records.js';

export function link(files: readonly ScannedFile<PiPart[]>[], copies: Copies): RunEvidence[] {
  // The session file is the better form, since only it says which model and hook wrote a summary.
  return linkParts(files, copies, { harness: 'pi', forms: ['log', 'stream'], judge });
}

function judge(run: RunEvidence, parts: PiPart[], { file }: PiPart): void {
  const [logs, streams] = [ofForm(parts, 'log'), ofForm(parts, 'stream')];
  const place = { file, line: 1 };
  // A reply is known by its time, as in `aheadOf`, since one form's ids may have been redacted.
  run.entries = entriesIn(parts, (it) => it.key ?? `${it.thread} ${it.time ?? it.responseId}`);
  if (logs.length > 0 && aheadOf(logs, streams)) run.gaps.push(piGaps.at('file_behind', place));
  const settled = streams.filter(({ canProve }) => canProve);
  if (logs.length === 0 || settled.length === 0 || aheadOf(settled, logs)) {
    run.gaps.push(piGaps.at('pi_unlogged_summary', place));
  }
  if (parts.some(({ isOpenClaw }) => isOpenClaw)) {
    const detail = 'OpenClaw wrote this session, and has not been checked against a bill.';
    run.gaps.push(piGaps.at('pi_extension_usage', place, { detail, hides: 'anything' }));
  }
}
