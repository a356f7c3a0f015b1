// What every page runs.

import "./actions.js";
import { keepFresh } from "./live.js";
import "./tip.js";

keepFresh();
