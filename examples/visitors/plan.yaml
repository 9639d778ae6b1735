# Out-of-province visitors who stay 30 minutes in any of 200 areas: once a week, and by day only.
sources:
  city-signalling:
    topics: [city-signalling]
    subject: msisdn
    time: time
    timeZone: Asia/Shanghai
    cell: cell

scenarios:
  city-dwell: { source: city-signalling, kind: dwell }

subscriptions:
  welcome:
    scenario: city-dwell
    # Someone with no province is not a visitor: `anything-but` needs a value.
    filter: { tags: { province: [{ anything-but: 浙江 }] } }
    tags: [province]
    cooldownSeconds: 604800
    schedule: { from: "08:00", to: "20:00" }
    params:
      seconds: 1800
      fences:
        - area-001
        - area-002
        - area-003
        - area-004
        - area-005
        - area-006
        - area-007
        - area-008
        - area-009
        - area-010
        - area-011
        - area-012
        - area-013
        - area-014
        - area-015
        - area-016
        - area-017
        - area-018
        - area-019
        - area-020
        - area-021
        - area-022
        - area-023
        - area-024
        - area-025
        - area-026
        - area-027
        - area-028
        - area-029
        - area-030
        - area-031
        - area-032
        - area-033
        - area-034
        - area-035
        - area-036
        - area-037
        - area-038
        - area-039
        - area-040
        - area-041
        - area-042
        - area-043
        - area-044
        - area-045
        - area-046
        - area-047
        - area-048
        - area-049
        - area-050
        - area-051
        - area-052
        - area-053
        - area-054
        - area-055
        - area-056
        - area-057
        - area-058
        - area-059
        - area-060
        - area-061
        - area-062
        - area-063
        - area-064
        - area-065
        - area-066
        - area-067
        - area-068
        - area-069
        - area-070
        - area-071
        - area-072
        - area-073
        - area-074
        - area-075
        - area-076
        - area-077
        - area-078
        - area-079
        - area-080
        - area-081
        - area-082
        - area-083
        - area-084
        - area-085
        - area-086
        - area-087
        - area-088
        - area-089
        - area-090
        - area-091
        - area-092
        - area-093
        - area-094
        - area-095
        - area-096
        - area-097
        - area-098
        - area-099
        - area-100
        - area-101
        - area-102
        - area-103
        - area-104
        - area-105
        - area-106
        - area-107
        - area-108
        - area-109
        - area-110
        - area-111
        - area-112
        - area-113
        - area-114
        - area-115
        - area-116
        - area-117
        - area-118
        - area-119
        - area-120
        - area-121
        - area-122
        - area-123
        - area-124
        - area-125
        - area-126
        - area-127
        - area-128
        - area-129
        - area-130
        - area-131
        - area-132
        - area-133
        - area-134
        - area-135
        - area-136
        - area-137
        - area-138
        - area-139
        - area-140
        - area-141
        - area-142
        - area-143
        - area-144
        - area-145
        - area-146
        - area-147
        - area-148
        - area-149
        - area-150
        - area-151
        - area-152
        - area-153
        - area-154
        - area-155
        - area-156
        - area-157
        - area-158
        - area-159
        - area-160
        - area-161
        - area-162
        - area-163
        - area-164
        - area-165
        - area-166
        - area-167
        - area-168
        - area-169
        - area-170
        - area-171
        - area-172
        - area-173
        - area-174
        - area-175
        - area-176
        - area-177
        - area-178
        - area-179
        - area-180
        - area-181
        - area-182
        - area-183
        - area-184
        - area-185
        - area-186
        - area-187
        - area-188
        - area-189
        - area-190
        - area-191
        - area-192
        - area-193
        - area-194
        - area-195
        - area-196
        - area-197
        - area-198
        - area-199
        - area-200

fences:
  area-001: { cells: [c001] }
  area-002: { cells: [c002] }
  area-003: { cells: [c003] }
  area-004: { cells: [c004] }
  area-005: { cells: [c005] }
  area-006: { cells: [c006] }
  area-007: { cells: [c007] }
  area-008: { cells: [c008] }
  area-009: { cells: [c009] }
  area-010: { cells: [c010] }
  area-011: { cells: [c011] }
  area-012: { cells: [c012] }
  area-013: { cells: [c013] }
  area-014: { cells: [c014] }
  area-015: { cells: [c015] }
  area-016: { cells: [c016] }
  area-017: { cells: [c017] }
  area-018: { cells: [c018] }
  area-019: { cells: [c019] }
  area-020: { cells: [c020] }
  area-021: { cells: [c021] }
  area-022: { cells: [c022] }
  area-023: { cells: [c023] }
  area-024: { cells: [c024] }
  area-025: { cells: [c025] }
  area-026: { cells: [c026] }
  area-027: { cells: [c027] }
  area-028: { cells: [c028] }
  area-029: { cells: [c029] }
  area-030: { cells: [c030] }
  area-031: { cells: [c031] }
  area-032: { cells: [c032] }
  area-033: { cells: [c033] }
  area-034: { cells: [c034] }
  area-035: { cells: [c035] }
  area-036: { cells: [c036] }
  area-037: { cells: [c037] }
  area-038: { cells: [c038] }
  area-039: { cells: [c039] }
  area-040: { cells: [c040] }
  area-041: { cells: [c041] }
  area-042: { cells: [c042] }
  area-043: { cells: [c043] }
  area-044: { cells: [c044] }
  area-045: { cells: [c045] }
  area-046: { cells: [c046] }
  area-047: { cells: [c047] }
  area-048: { cells: [c048] }
  area-049: { cells: [c049] }
  area-050: { cells: [c050] }
  area-051: { cells: [c051] }
  area-052: { cells: [c052] }
  area-053: { cells: [c053] }
  area-054: { cells: [c054] }
  area-055: { cells: [c055] }
  area-056: { cells: [c056] }
  area-057: { cells: [c057] }
  area-058: { cells: [c058] }
  area-059: { cells: [c059] }
  area-060: { cells: [c060] }
  area-061: { cells: [c061] }
  area-062: { cells: [c062] }
  area-063: { cells: [c063] }
  area-064: { cells: [c064] }
  area-065: { cells: [c065] }
  area-066: { cells: [c066] }
  area-067: { cells: [c067] }
  area-068: { cells: [c068] }
  area-069: { cells: [c069] }
  area-070: { cells: [c070] }
  area-071: { cells: [c071] }
  area-072: { cells: [c072] }
  area-073: { cells: [c073] }
  area-074: { cells: [c074] }
  area-075: { cells: [c075] }
  area-076: { cells: [c076] }
  area-077: { cells: [c077] }
  area-078: { cells: [c078] }
  area-079: { cells: [c079] }
  area-080: { cells: [c080] }
  area-081: { cells: [c081] }
  area-082: { cells: [c082] }
  area-083: { cells: [c083] }
  area-084: { cells: [c084] }
  area-085: { cells: [c085] }
  area-086: { cells: [c086] }
  area-087: { cells: [c087] }
  area-088: { cells: [c088] }
  area-089: { cells: [c089] }
  area-090: { cells: [c090] }
  area-091: { cells: [c091] }
  area-092: { cells: [c092] }
  area-093: { cells: [c093] }
  area-094: { cells: [c094] }
  area-095: { cells: [c095] }
  area-096: { cells: [c096] }
  area-097: { cells: [c097] }
  area-098: { cells: [c098] }
  area-099: { cells: [c099] }
  area-100: { cells: [c100] }
  area-101: { cells: [c101] }
  area-102: { cells: [c102] }
  area-103: { cells: [c103] }
  area-104: { cells: [c104] }
  area-105: { cells: [c105] }
  area-106: { cells: [c106] }
  area-107: { cells: [c107] }
  area-108: { cells: [c108] }
  area-109: { cells: [c109] }
  area-110: { cells: [c110] }
  area-111: { cells: [c111] }
  area-112: { cells: [c112] }
  area-113: { cells: [c113] }
  area-114: { cells: [c114] }
  area-115: { cells: [c115] }
  area-116: { cells: [c116] }
  area-117: { cells: [c117] }
  area-118: { cells: [c118] }
  area-119: { cells: [c119] }
  area-120: { cells: [c120] }
  area-121: { cells: [c121] }
  area-122: { cells: [c122] }
  area-123: { cells: [c123] }
  area-124: { cells: [c124] }
  area-125: { cells: [c125] }
  area-126: { cells: [c126] }
  area-127: { cells: [c127] }
  area-128: { cells: [c128] }
  area-129: { cells: [c129] }
  area-130: { cells: [c130] }
  area-131: { cells: [c131] }
  area-132: { cells: [c132] }
  area-133: { cells: [c133] }
  area-134: { cells: [c134] }
  area-135: { cells: [c135] }
  area-136: { cells: [c136] }
  area-137: { cells: [c137] }
  area-138: { cells: [c138] }
  area-139: { cells: [c139] }
  area-140: { cells: [c140] }
  area-141: { cells: [c141] }
  area-142: { cells: [c142] }
  area-143: { cells: [c143] }
  area-144: { cells: [c144] }
  area-145: { cells: [c145] }
  area-146: { cells: [c146] }
  area-147: { cells: [c147] }
  area-148: { cells: [c148] }
  area-149: { cells: [c149] }
  area-150: { cells: [c150] }
  area-151: { cells: [c151] }
  area-152: { cells: [c152] }
  area-153: { cells: [c153] }
  area-154: { cells: [c154] }
  area-155: { cells: [c155] }
  area-156: { cells: [c156] }
  area-157: { cells: [c157] }
  area-158: { cells: [c158] }
  area-159: { cells: [c159] }
  area-160: { cells: [c160] }
  area-161: { cells: [c161] }
  area-162: { cells: [c162] }
  area-163: { cells: [c163] }
  area-164: { cells: [c164] }
  area-165: { cells: [c165] }
  area-166: { cells: [c166] }
  area-167: { cells: [c167] }
  area-168: { cells: [c168] }
  area-169: { cells: [c169] }
  area-170: { cells: [c170] }
  area-171: { cells: [c171] }
  area-172: { cells: [c172] }
  area-173: { cells: [c173] }
  area-174: { cells: [c174] }
  area-175: { cells: [c175] }
  area-176: { cells: [c176] }
  area-177: { cells: [c177] }
  area-178: { cells: [c178] }
  area-179: { cells: [c179] }
  area-180: { cells: [c180] }
  area-181: { cells: [c181] }
  area-182: { cells: [c182] }
  area-183: { cells: [c183] }
  area-184: { cells: [c184] }
  area-185: { cells: [c185] }
  area-186: { cells: [c186] }
  area-187: { cells: [c187] }
  area-188: { cells: [c188] }
  area-189: { cells: [c189] }
  area-190: { cells: [c190] }
  area-191: { cells: [c191] }
  area-192: { cells: [c192] }
  area-193: { cells: [c193] }
  area-194: { cells: [c194] }
  area-195: { cells: [c195] }
  area-196: { cells: [c196] }
  area-197: { cells: [c197] }
  area-198: { cells: [c198] }
  area-199: { cells: [c199] }
  area-200: { cells: [c200] }
