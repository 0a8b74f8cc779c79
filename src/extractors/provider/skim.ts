import type { Skim } from '../../input/skim.js';

/** Scalar members, such as the id and the model, that come before a response's text. */
const SCALARS = String.raw`(?:"\w+":(?:"[^"\\]*"|[\w.]+),)*`;
const MODEL = String.raw`${SCALARS}"model":"[^"\\]*",${SCALARS}`;
const BATCH_LINE = String.raw`(?:\{${SCALARS}"(?:response|result)":\{${SCALARS}"(?:body|message)":)?`;

const bodyUpTo = (member: string): RegExp =>
  new RegExp(String.raw`^${BATCH_LINE}\{"id":"[^"\\]+",${MODEL}"${member}":`);

export const skim: Skim = {
  // Every record that bears on usage has one of these, and no reply's text has.
  // None starts with a quote, which is too common for a fast search.
  marks: ['model":', 'Version":', 'usage":'],
  rules: [
    { head: /^\{"type":"(?:content_block_delta|response\.\w+\.delta)",/ },
    { head: bodyUpTo('choices'), filler: '[]', tail: ',"usage":{', unless: ['_tier":'] },
    { head: bodyUpTo('content'), filler: '[]', tail: ',"stop_reason":"' },
    {
      head: bodyUpTo('output'),
      filler: '[]',
      tail: ',"usage":{',
      unless: ['_tier":', '_search_call"'],
    },
    { head: /^\{"candidates":\[\{"content":/, filler: 'null', tail: ',"finishReason":' },
  ],
};
