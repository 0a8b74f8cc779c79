/**
 * The job folders of Harbor, https://github.com/harbor-framework/harbor. Each trial is a folder and
 * one run, whatever its agent left in it. A trial's `result.json` looks like this:
 *
 *     {"trial_name":"sort__a1B2","task_name":"sort","agent_info":{"name":"codex"},
 *      "agent_result":{"n_input_tokens":900,"n_output_tokens":50},"verifier_result":{"rewards":{"reward":1}}}
 */
import { dirname } from 'node:path';
import type { Extractor } from '../extractor.js';
import { harborGaps } from './gaps.js';
import { linkHarborFiles } from './link.js';
import { document, type Document } from './records.js';
import { kindOfDocument, scanner, type HarborFacts } from './scan.js';

export const harbor: Extractor<HarborFacts, Document> = {
  name: 'harbor',
  title: 'Harbor',
  gaps: harborGaps,
  fields: document,
  recognises: (record) => kindOfDocument(record) !== undefined,
  scanner,
  link: linkHarborFiles,
  // Under Harbor's own names, these files stand for their folder.
  companions: (files) =>
    files
      .filter(({ path }) => /(?:^|[\\/])(?:result|config)\.json$/.test(path))
      .map(({ path }) => dirname(path)),
  sideFiles:
    /\/(?:(?:trial|job)\.log|exception\.txt|artifacts\/manifest\.json|verifier\/(?:reward|test-std(?:out|err)|ctrf)\.\w+)$/,
};
