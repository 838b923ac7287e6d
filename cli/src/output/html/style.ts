/** A severity or an effect sets `--tone` and `--tint` for what it contains. Colour never carries a meaning alone. */
export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --inset: #f3f5f7; --line: #dde1e6; --edge: #858e9a; --text: #1c2128; --soft: #57606c;
  --red: #b3261e; --red-tint: #fdeeec; --amber: #835400; --amber-tint: #fdf3dc;
  --blue: #1a5cb8; --blue-tint: #e9f1fd; --green: #176b37; --green-tint: #e5f5ea;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #111418; --card: #191d23; --inset: #21262e; --line: #303741; --edge: #6f7a88; --text: #e3e7ec; --soft: #a0aab7;
    --red: #ff9c92; --red-tint: #3a2020; --amber: #e9bd62; --amber-tint: #342a14;
    --blue: #8dbbff; --blue-tint: #1a2a42; --green: #7dd39b; --green-tint: #173022;
  }
}
:root, .reads, .lists { --tone: var(--soft); --tint: var(--inset); }
.error, .destroys { --tone: var(--red); --tint: var(--red-tint); }
.warning, .leaves { --tone: var(--amber); --tint: var(--amber-tint); }
.info { --tone: var(--blue); --tint: var(--blue-tint); }
.repairs { --tone: var(--green); --tint: var(--green-tint); }

* { box-sizing: border-box; }
[hidden] { display: none !important; }
body {
  max-width: 82rem; margin: 0 auto; padding: 1.5rem clamp(.75rem, 3vw, 2rem) 3rem;
  background: var(--page); color: var(--text); overflow-wrap: anywhere;
  font: .875rem/1.45 Inter, system-ui, -apple-system, "Segoe UI", sans-serif;
}
h1, h2, h3, h4, h5, p, dl, dd, ul, ol { margin: 0; padding: 0; }
h1, h2, h3, h4, h5, b, th { font-weight: 600; }
h1 { margin: .25rem 0; font-size: 1.375rem; line-height: 1.3; }
h2 { font-size: 1rem; }
h3, h4 { font-size: inherit; }
a { color: var(--blue); }
section { margin-top: 1.25rem; }
section > h2 { margin-bottom: .5rem; }
ul, ol { list-style: none; }
ul > li + li, .rest, .rest ul { margin-top: .375rem; }
li > b { display: block; font-weight: 500; }
li > span { display: block; color: var(--soft); }
:focus-visible { outline: 2px solid var(--blue); outline-offset: -2px; border-radius: 6px; }
button, input, select {
  padding: .3125rem .5rem; border: 1px solid var(--edge); border-radius: 6px;
  background: var(--card); color: inherit; font: inherit;
}
input::placeholder { color: var(--soft); }
button { padding: .1875rem .5rem; border-color: var(--line); font-size: .75rem; white-space: nowrap; cursor: pointer; }
button:hover { border-color: var(--edge); }
#announcement { position: fixed; top: 0; clip-path: inset(50%); }

.card { border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
.padded, #no-match { padding: .75rem 1rem; }
.note, .tags, #shown, label { color: var(--soft); font-size: .8125rem; }
.tags b { color: var(--text); }
.tags > span { display: inline-block; }
.tags > span:not(:last-child)::after { content: "·"; margin: 0 .25em 0 .5em; }
.badge {
  display: inline-block; padding: .0625rem .4375rem; border-radius: 4px;
  background: var(--tint); color: var(--tone); font-size: .75rem; font-weight: 600; text-align: center; white-space: nowrap;
}

table { width: 100%; border-spacing: 0; font-size: .8125rem; font-variant-numeric: tabular-nums; }
th, td { padding: .3125rem .75rem; text-align: left; }
thead th { top: 0; border-bottom: 1px solid var(--line); color: var(--soft); font-weight: 500; white-space: nowrap; }
tfoot tr > * { bottom: 0; border-top: 1px solid var(--line); }
.services, .counts { overflow: auto; outline-offset: 0; }
.services { overflow-wrap: normal; }
.counts { max-height: 45vh; }
.counts :is(thead, tfoot) tr > * { position: sticky; background: var(--card); }
.counts tbody th { font-weight: 400; }
.counts tr > :not(:first-child) { padding-left: 0; text-align: right; white-space: nowrap; }
.counts td { color: var(--tone); font-weight: 600; }
.counts .zero { font-weight: 400; }

.findings, .side { display: grid; grid-template-columns: minmax(0, 1fr); gap: .75rem 1.25rem; align-items: start; }
#filters { display: grid; grid-template-columns: 1fr 1fr; gap: .5rem; }
#filters .wide { grid-column: 1 / -1; }
#filters :is(label, input, select) { display: block; width: 100%; }
.bar { display: flex; flex-wrap: wrap; gap: .25rem .625rem; align-items: baseline; margin-bottom: .5rem; }
#tools { margin-left: auto; }

details.card { margin-bottom: .5rem; }
.long .entry { content-visibility: auto; contain-intrinsic-size: auto 3.5rem; }
summary { cursor: pointer; }
.card > summary {
  display: grid; grid-template-columns: 4.25rem minmax(0, 1fr) auto; gap: 0 .75rem; align-items: baseline;
  padding: .5rem 1rem; list-style: none;
}
.card > summary::-webkit-details-marker { display: none; }
.card > summary::after {
  content: ""; grid-area: 1 / 3; align-self: center; width: .4375rem; height: .4375rem;
  border: solid var(--soft); border-width: 0 1.5px 1.5px 0; rotate: -45deg;
}
.card[open] > summary::after { rotate: 45deg; }
summary .tags { grid-area: 2 / 2; }
.body { display: flex; flex-wrap: wrap; gap: .75rem 1.25rem; align-items: start; padding: .75rem 1rem; border-top: 1px solid var(--line); }
.body:not(:has(*)) { display: none; }
.body > .rows { flex: 1 1 24rem; min-width: 0; }

.chain { max-width: 100%; font: 12px var(--mono); }
.chain rect { fill: var(--inset); stroke: var(--line); }
.chain .marked rect { fill: var(--tint); stroke: var(--tone); }
.chain path { fill: none; stroke: var(--edge); stroke-width: 1.5; stroke-linejoin: round; }
.chain .name { fill: var(--text); }
.chain .state { fill: var(--soft); }

.rows > div { display: grid; grid-template-columns: 5.25rem minmax(0, 1fr); gap: 0 .5rem; align-items: baseline; }
.rows > div + div { margin-top: .3125rem; }
.rows > div + .step { margin-top: .5rem; }
dt { color: var(--soft); font-size: .8125rem; }
dt .badge { min-width: 4.25rem; }
.command {
  display: flow-root; margin-top: .25rem; padding: .25rem .25rem .25rem .625rem;
  border-left: 3px solid var(--tone); border-radius: 4px; background: var(--inset);
}
/* Right-to-left letters must not change the order in which a command is shown. */
.command code, .command span { white-space: pre-wrap; unicode-bidi: bidi-override; }
.command code { display: block; padding: .125rem 0; font: .75rem/1.5 var(--mono); }
.command span { display: inline-block; }
.command button { float: right; min-width: 3.75rem; margin-left: .5rem; padding-block: 0; line-height: 1.125rem; user-select: none; }

.plan > .body { display: block; }
.plan > .body > * + * { margin-top: 1rem; }
.plan > .body h4 + * { margin-top: .375rem; }
.notice { padding: .5rem .75rem; border-radius: 6px; background: var(--tint); }
.notice dt { color: var(--tone); font-weight: 600; }
.stages, .lists { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(15rem, 100%), 1fr)); gap: .75rem 1.75rem; }
.stages { align-items: start; }
.stages > li { position: relative; padding: .5rem .75rem; border: 1px solid var(--line); border-radius: 6px; background: var(--inset); }
.stages > li + li::before { content: "→" / ""; position: absolute; top: .375rem; left: -1.75rem; width: 1.75rem; color: var(--soft); text-align: center; }
h5 { margin-bottom: .25rem; color: var(--soft); font-size: .75rem; }
.lists > div { padding-top: .5rem; border-top: 2px solid var(--line); }
.lists > :is(.error, .warning) { border-color: var(--tone); }
.rest > summary { color: var(--blue); }

@media (min-width: 62rem) {
  .findings { grid-template-columns: 17rem minmax(0, 1fr); }
  .side { position: sticky; top: 1rem; }
}
@media (max-width: 36rem) {
  .card > summary, .body { padding-inline: .75rem; }
  .card > summary { gap: .125rem; }
  summary h3 { grid-area: 2 / 1 / auto / -1; }
  summary .tags { grid-area: 3 / 1 / auto / -1; }
  .rows > div { grid-template-columns: minmax(0, 1fr); }
  .stages { grid-template-columns: minmax(0, 1fr); row-gap: 1.5rem; }
  .stages > li + li::before { content: "↓" / ""; top: -1.4375rem; left: .5rem; }
}
@media print {
  body { background: none; }
  #filters, button { display: none; }
  .counts { max-height: none; }
  .entry { break-inside: avoid; }
}
`;
