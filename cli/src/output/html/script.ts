/** Runs in the browser, and adds the filters and the copy buttons. The report can be read without it. */
export const SCRIPT = `
const byId = (id) => document.getElementById(id);

function addFilters(form) {
  const entries = [...document.querySelectorAll('.entry')].map((card) => ({
    card,
    text: card.textContent.toLowerCase(),
    tenants: card.dataset.tenant.split(' '),
  }));
  const apply = () => {
    const [severity, tenant, reason, text] = ['severity', 'tenant', 'reason', 'text'].map((id) => byId(id).value);
    const words = text.toLowerCase().split(/\\s+/);
    let shown = 0;
    for (const { card, text, tenants } of entries) {
      const matches =
        (!severity || card.dataset.severity === severity) &&
        (!tenant || tenants.includes(tenant)) &&
        (!reason || card.dataset.reason === reason) &&
        words.every((word) => text.includes(word));
      card.hidden = !matches;
      if (matches) shown++;
    }
    byId('shown').textContent = shown + ' of ' + entries.length + ' shown';
    byId('no-match').hidden = shown > 0;
  };
  const setOpen = (open) => entries.forEach(({ card }) => (card.open = open));
  form.addEventListener('input', apply);
  // This event comes before the fields are cleared.
  form.addEventListener('reset', () => setTimeout(apply));
  form.addEventListener('submit', (event) => event.preventDefault());
  byId('expand').addEventListener('click', () => setOpen(true));
  byId('collapse').addEventListener('click', () => setOpen(false));
  form.hidden = byId('tools').hidden = false;
}

let lastButton;
async function copy(code, button) {
  // A page that is served over plain HTTP, or in a frame, may have no access to the clipboard.
  const copied = await (navigator.clipboard?.writeText(code.textContent) ?? Promise.reject()).then(
    () => true,
    () => (getSelection().selectAllChildren(code), document.execCommand('copy')),
  );
  if (lastButton) lastButton.textContent = 'Copy';
  lastButton = button;
  button.textContent = copied ? 'Copied' : 'Selected';
  byId('announcement').textContent = (copied ? 'Copied: ' : 'Selected, but not copied: ') + code.textContent;
}

// The filters read each entry's text first, so that a search does not match the buttons.
if (byId('filters')) addFilters(byId('filters'));
for (const code of document.querySelectorAll('.command code')) {
  const button = Object.assign(document.createElement('button'), { type: 'button', textContent: 'Copy' });
  button.addEventListener('click', () => copy(code, button));
  code.before(button);
}
addEventListener('beforeprint', () => document.querySelectorAll('details').forEach((each) => (each.open = true)));
`;
