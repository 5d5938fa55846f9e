definition: builtin:qualifier-judge
title: Review implemented tasks and decide
description: >-
  Reviews the changeset of an implemented task and acts on the verdict: an approved task becomes qualified, and a
  rejected one declined.
state: { verdict: [APPROVE=QUALIFIED, REJECT=DECLINED] }
