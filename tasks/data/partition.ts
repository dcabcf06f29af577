/** Divides the columns of a row between its problem and its gold. */
import type { Columns } from '../../methods/vocabulary.js';
import { isObject, plainName, setColumn } from './columns.js';
import { isConversation, splitConversation } from './conversation.js';
import type { Roles } from './dataset.js';

interface Parts {
  shown: Columns;
  withheld: Columns;
}

/** The columns of options and images go to neither side, since the row carries both in a form of its own. */
export function partitioner(roles: Roles): (fields: Columns) => Parts {
  const secret = new Set(roles.withheld.map(plainName));
  const consumed = new Set([...roles.options, ...roles.images].map(plainName));

  return function partition(fields, prefix = ''): Parts {
    const shown: Columns = {};
    const withheld: Columns = {};
    for (const name in fields) {
      const value = fields[name];
      const path = prefix + plainName(name);
      if (consumed.has(path)) continue;
      if (secret.has(path)) {
        setColumn(withheld, name, value);
      } else if (isConversation(value)) {
        const { asked, replies } = splitConversation(value);
        if (asked.length > 0) setColumn(shown, name, asked);
        if (replies.length > 0) setColumn(withheld, name, replies);
      } else if (isObject(value)) {
        // An object left empty goes, or it would show that gold had been there.
        const inner = partition(value, `${path}.`);
        if (Object.keys(inner.shown).length > 0) setColumn(shown, name, inner.shown);
        if (Object.keys(inner.withheld).length > 0) setColumn(withheld, name, inner.withheld);
      } else {
        setColumn(shown, name, value);
      }
    }
    return { shown, withheld };
  };
}
