// Hands the signed choice to the LMS.
"use strict";
document.querySelector("form").submit();
