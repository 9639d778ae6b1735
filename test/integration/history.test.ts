/** The archive and all that is answered from it, on one real stack. */
import './history/city.ts';
import './history/questions.ts';
import './history/fence-uses.ts';
import './history/explain.ts';
import './history/turns.ts';
import './history/gaps.ts';
import './history/backfill.ts';
import './history/faults.ts';
import './history/growing.ts';
