// Puts the pages together. The first is the one that a bare address shows.

import "./common/key-button.js";
import "./common/repeats.js";
import { startRouter } from "./common/router.js";
import { integratePage } from "./integrals/page.js";
import { importPage } from "./samples/import.js";
import { pointsPage } from "./samples/page.js";
import { storedPage } from "./stored/page.js";
import { studiesPage } from "./studies/page.js";

startRouter({
  studies: studiesPage(),
  points: pointsPage(),
  integrate: integratePage(),
  stored: storedPage(),
  import: importPage(),
});
