/** A run is a session with all the sessions below it. A fork is a run of its own. */
import type { RunEvidence } from '../../accounting/evidence.js';
import { groupBy } from '../../collections.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { entriesIn, linkParts, partsIn, type Family } from '../forms.js';
import { openCodeGaps as gaps } from './gaps.js';
import { mergeSaved } from './link-saved.js';
import type { OpenCodePart } from './records.js';

export function link(files: readonly ScannedFile<OpenCodePart[]>[], copies: Copies): RunEvidence[] {
  const known = new Set<unknown>(partsIn(files).map(({ sessionId }) => sessionId));
  return linkParts(files, copies, {
    harness: 'opencode',
    forms: ['saved', 'stream'],
    judge(run, parts, root) {
      if (root.form === 'tableless') run.isUnreadable = true;
      else addSessions(run, parts, root);
      run.gaps = run.gaps.filter((it) => !(gaps.is('relative_absent', it) && known.has(it.thread)));
    },
  });
}

function addSessions(run: RunEvidence, parts: Family<OpenCodePart>, root: OpenCodePart): void {
  // The top session names the run even if no file has it. Only some parts say who a parent is.
  const parents = new Map(
    parts.filter((it) => it.related).map((it) => [it.sessionId, it.related?.[0]]),
  );
  run.id = [root.sessionId, ...parents.values()].find((id) => id && !parents.has(id)) ?? run.id;
  run.entries = [];
  const sessions = groupBy(parts, ({ sessionId }) => sessionId) as Map<string, typeof parts>;
  let isProved = true;
  for (const [id, own] of sessions) {
    // A stream counts only if its session was not saved.
    const saved = own[0].form === 'saved' ? mergeSaved(own) : undefined;
    for (const entry of saved?.entries ?? entriesIn(own)) run.entries.push(entry);
    for (const gap of saved?.gaps ?? own.flatMap((it) => it.gapsIfAlone ?? [])) run.gaps.push(gap);
    if (!saved) run.gaps.push(gaps.at('opencode_stream_only', own[0]));
    else if (!saved.canProve) isProved = false;
    if (id === run.id && saved?.outcome) run.outcome = saved.outcome;
  }
  if (!isProved) run.gaps.push(gaps.at('opencode_unlogged_calls', root));
  if (!sessions.has(run.id)) run.gaps.push(gaps.at('relative_absent', root, { detail: run.id }));
}
