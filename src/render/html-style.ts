/** Whatever has a colour also has a word, a mark or a pattern, so that it reads in grey too. */
export const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #171b22; --soft: #5c6573;
  --line: #e3e6eb; --accent: #3563d8; --failed: #b4442e; --passed: #1a7f37;
  --s1: #12a594; --s2: #f0a226; --s3: #9160d6; --s4: #e2618b; --s5: #6cb7ee; --s6: #8b95a3; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1217; --card: #181c23; --ink: #e8ebf0; --soft: #99a3b1; --line: #2a303a;
    --accent: #6690f5; --failed: #f0957f; --passed: #56c271;
    --s1: #2cbfae; --s2: #eeb04c; --s3: #aa84e6; --s4: #ec7fa3; --s5: #9bd3f7; --s6: #737d8b; }
}
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 Inter, system-ui, sans-serif; }
main { max-width: 72rem; margin: 0 auto; padding: 2.5rem 1.5rem; overflow-wrap: anywhere; }
h1 { margin: 0; color: var(--soft); font-size: .8rem; letter-spacing: .07em; text-transform: uppercase; }
h2 { margin: 0 0 .8rem; font-size: 1.05rem; }
section, .tiles div { border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
section { margin: 1rem 0; padding: 1.1rem 1.3rem; break-inside: avoid; }
code { padding: .1em .3em; border-radius: 4px; background: var(--line); font-size: .88em; }
summary { color: var(--accent); cursor: pointer; }
footer { margin-top: 1.5rem; }
.lead { margin: .2rem 0 1rem; font-size: 1.55rem; font-weight: 650; line-height: 1.25; letter-spacing: -.01em; }
.aside, .key, .notes, footer { color: var(--soft); font-size: .88em; }
section .notes { margin: .7rem 0 0; }
.passed { color: var(--passed); }
.failed { color: var(--failed); }

.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); gap: 1rem; margin: 1rem 0; }
.tiles div { padding: .9rem 1.3rem; }
.tiles dt { color: var(--soft); font-size: .88em; }
.tiles dd { margin: 0; }
.tiles .value { font-size: 1.7rem; font-weight: 650; letter-spacing: -.02em; white-space: nowrap; }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .94em; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem 0 .4rem 1.1rem; text-align: right; white-space: nowrap; }
tbody tr { border-top: 1px solid var(--line); }
th { font-weight: inherit; }
th:first-child { padding-left: 0; text-align: left; white-space: normal; overflow-wrap: break-word; }
.left { padding-left: 1.3rem; text-align: left; }
td.left { color: var(--soft); }
thead { color: var(--soft); font-size: .88em; }
.sum { font-weight: 650; }
.nested th:first-child { padding-left: 1.25rem; }
.share { width: 14%; min-width: 4rem; }
.share i { display: block; min-width: 2px; height: .55rem; border-radius: 2px; background: var(--accent); }
.short { display: none; }
.cards { margin: 0; padding: 0; list-style: none; }
.cards li + li { margin-top: .7rem; padding-top: .7rem; border-top: 1px solid var(--line); }
.cards p { margin: .15rem 0 0; }

.bars { display: grid; grid-template-columns: fit-content(32%) 1fr max-content; gap: .5rem .9rem; align-items: center; }
.bars b { font-weight: 600; text-align: right; }
.track { display: flex; height: 1.25rem; }
.track i { flex: none; }
.bar { min-width: 2px; background: var(--accent); }
.bar.unverified { background: repeating-linear-gradient(135deg, var(--accent) 0 6px, var(--s5) 6px 8px); }
.bar.incomplete { background: repeating-linear-gradient(90deg, var(--accent) 0 3px, var(--s5) 3px 5px); }
.band { background: color-mix(in srgb, var(--accent) 30%, transparent); }
.open { background: linear-gradient(90deg, color-mix(in srgb, var(--soft) 35%, transparent), transparent); }
.track .open { flex: 1; }
.key { display: flex; flex-wrap: wrap; gap: .2rem 1.2rem; margin: .8rem 0 0; }
.key i { display: inline-block; width: .8rem; height: .8rem; margin-right: .4rem; border-radius: 2px; vertical-align: -1px; }

.plot { position: relative; height: 15rem; margin: 1.8rem 0 2.2rem 3rem; font-size: .78rem; color: var(--soft);
  white-space: nowrap; }
.tick { position: absolute; left: 0; right: 0; border-top: 1px solid var(--line); }
.tick span { position: absolute; top: -.75em; right: calc(100% + .5rem); }
.columns { position: absolute; inset: 0; display: flex; justify-content: space-around; }
.column { position: relative; display: flex; flex: 1; flex-direction: column-reverse; align-items: center;
  min-width: 0; max-width: 7rem; }
.column > * { flex: none; }
.column i { width: 72%; }
.column b { color: var(--ink); font-weight: 600; }
.column small { position: absolute; top: calc(100% + .35rem); font-size: inherit; }
.s0 { background: var(--accent); } .s1 { background: var(--s1); } .s2 { background: var(--s2); }
.s3 { background: var(--s3); } .s4 { background: var(--s4); } .s5 { background: var(--s5); }
.s6 { background: var(--s6); }
.plot svg { position: absolute; width: 100%; height: 100%; }
.plot path { fill: var(--accent); fill-opacity: .16; stroke: var(--accent); stroke-width: 1.5;
  vector-effect: non-scaling-stroke; }
.ends { position: absolute; top: 100%; display: flex; justify-content: space-between; width: 100%; margin: .45rem 0 0; }
.plot .event { position: absolute; width: .65rem; height: .65rem; translate: -50% 50%; }
i.e0 { background: var(--s1); rotate: 45deg; }
i.event.e1 { border-radius: 50%; background: var(--s2); }
i.e2 { background: var(--s3); }
i.event.e3 { width: 2px; background: var(--failed); }

@media (max-width: 70rem) {
  .share, .full { display: none; }
  .short { display: inline; }
}
@media (max-width: 56rem) {
  .optional { display: none; }
}
@media (max-width: 44rem) {
  main { padding: 1.5rem .7rem; }
  section, .tiles div { padding: .8rem; }
  section { margin: .7rem 0; }
  .lead { font-size: 1.25rem; }
  .tiles { gap: .7rem; margin: .7rem 0; }
  .tiles .value { font-size: 1.35rem; }
  table { font-size: .84em; }
  th, td, .left { padding-left: .6rem; }
  .wide, .column b span { display: none; }
  .plot { height: 11rem; margin-left: 2.4rem; }
}
`;
