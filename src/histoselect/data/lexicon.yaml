# Model-written word lists that `teach` fits a text side to. The first phrase of a tissue is how answers name it.
tissues:
  malignant tissue: >-
    tumour, tumor, cancer, carcinoma, adenocarcinoma, malignancy, malignancies, malignant, malignant cell, tumour cell,
    tumor cell, cancer cell, cancerous, neoplasm, neoplastic, tumour tissue, tumor tissue, tumoral, tumorous,
    carcinomatous, malignant epithelium, tumour epithelium, tumor epithelium, malignant gland, malignant tumour,
    malignant tumor, malignant neoplasm, cancerous tissue, cancer tissue, neoplastic tissue
  benign tissue: >-
    benign tissue, normal tissue, healthy tissue, mucosa, mucosal, normal mucosa, benign mucosa, healthy mucosa,
    benign gland, normal gland, healthy gland, benign epithelium, normal epithelium, healthy epithelium, normal crypt,
    crypt, non-neoplastic tissue, non-neoplastic mucosa, non-neoplastic epithelium, normal colonic mucosa,
    colonic mucosa, benign glandular tissue
  stroma: >-
    stroma, stromal, connective tissue, fibrous tissue, fibrous stroma, collagen, collagenous, fibroconnective,
    supporting tissue, stromal tissue, collagen fibre, collagen fiber, fibrocollagenous, tumour stroma, tumor stroma
  lymphocytes: >-
    lymphocytes, lymphocyte, lymphocytic, lymphoid, lymphoid tissue, lymphoid aggregate, lymphoid follicle, immune cell,
    immune infiltrate, immune infiltration, lymphocytic infiltrate, lymphocytic infiltration, lymphocyte infiltration,
    lymphoid infiltrate, lymphoid cell, lymphocyte aggregate
  necrosis: >-
    necrosis, necrotic, debris, dead tissue, dead cell, cell death, necrotic debris, necrotic tissue, cellular debris,
    dirty necrosis, devitalised tissue, tumour necrosis, tumor necrosis, necrotic material
  adipose tissue: >-
    fat, adipose, adipose tissue, fatty, fatty tissue, adipocyte, fat cell, fat tissue, lipocyte
  tissue artifact: artefact, artifact, fold, tissue fold, bubble, crush
  blood vessel: blood vessel, vessel, artery, arteries, vein, capillary, capillaries, vasculature, vascular
  extracellular mucin: mucin, mucus, mucinous, extracellular mucin, mucin pool
  nerve: nerve, neural, nerve bundle, ganglion
  hemorrhage: haemorrhage, hemorrhage, bleeding, blood, red blood cell, erythrocyte
  smooth muscle: smooth muscle, muscle, muscular, muscularis
  plasma cells: plasma cells, plasma cell, plasmacytic

# Words that name nothing on a slide.
plain: >-
  a about above abundance abundant account accounts across actually all almost along also am amount among an and
  answer any anything anywhere appear appearance appears apparent approximate approximately are area areas aren't around
  as assess at based be been being below best between big bigger biggest brief briefly bulk but by call called can
  can't cannot case certain characterise characterize check choose cite class classes clear clearly cluster
  common commoner commonest compare compared comparing comparison component components compose composed composition
  comprise comprised comprises confirm consider consist consists constituent constituents constitute constitutes
  contain contained containing contains content contents contribute correct could count cover coverage covered covering
  covers demonstrate demonstrated deposit deposits describe description detect detectable detected determine devoid did
  discern display displays do doctor does doesn't dominance dominant dominate dominated dominates don't each either
  entire entirely enumerate estimate estimated even evidence evident exactly examination examine examined exceed exceeds
  exclude excluded exhibit exhibits exist exists explain extensive extent false feature features few fewer field fill
  filled fills find finding findings first focal foci focus following for form forms found fraction free from get give
  given go got greater greatest h&e had half harbor harbors harbour harbours has have having he hello help here hi
  highest highlight hint histologic histological histologically histology hold holds how i i'd i'm identifiable
  identified identify if image images in include included includes indicate indication inside into is island isn't it
  it's its just kind kinds kindly know lack lacking lacks large largely larger largest least less let lie lies like
  likely list little locate located location look looking looks lot lower lowest made main mainly major majority make
  makes makeup many material may me measure microscopic microscopy might minority missing more most mostly much must my
  name need negative neither nest nests no none nor not note noted notice observe observed obvious occupied occupies
  occupy occur occurs of on one only option options or other our out outnumber outweigh outweighs over overall overview
  part parts patch patches pathologist pathology per percent percentage pick picture piece place please plentiful
  point portion positive possible predominant predominantly predominate predominates presence present prevail prevails
  prevalent primarily primary principal proportion prominent provide quantify quantity quarter quarters quick rare rarer
  rarest rather really recognise recognize region regions relative report represent represented represents reveal
  reveals right rough roughly rule ruled sample say scan scarce scarcer scarcest screen search section see seem seems
  seen select share short should show showing shown shows sign signs single sit size slide small smaller smallest so
  some somewhere sort space specimen spot spotted stained state suggest summarise summarize summary sure surface take
  taken takes tell than thank thanks that the their them there there's these they think third this those three through
  throughout tiny tissue tissues to top total trace traces true two type types under up us versus view visible vs want
  was we were what what's where whereabouts whether which whole widespread will with within without wonder would write
  wsi yes you your absent absence biopsy resection anyone currently perhaps probably quickly simply thing things way
  growth high fibrous

# Words that name something on a slide or about a patient. Those that no taught class covers are out of scope.
foreign: >-
  grade grading graded gleason nottingham differentiation differentiated poorly well-differentiated high-grade low-grade
  stage staging staged tnm pt3 t2 n1 ajcc figo depth margin margins mutation mutations mutated mutant gene genetic
  genomic molecular braf kras egfr tp53 brca her2 er pr receptor ki67 ki-67 pd-l1 msi microsatellite mismatch biomarker
  expression amplification subtype subtypes variant histotype diagnosis diagnose differential disease prognosis
  prognostic survival survive outcome recurrence risk treatment therapy treat chemotherapy surgery drug response
  patient age sex gender smoker old organ site origin metastasis metastases metastatic spread invasion invasive invade
  invading infiltrating infiltrate infiltration perineural lymphovascular budding situ dysplasia dysplastic atypia
  atypical hyperplasia metaplasia adenoma polyp papilloma cyst mitosis mitoses mitotic nuclei nuclear nucleus nucleoli
  pleomorphism cytoplasm chromatin morphology architecture pattern papillary cribriform tubular solid signet squamous
  ductal lobular serous endometrioid neuroendocrine basal melanoma lymphoma sarcoma leukaemia leukemia glioma
  glioblastoma mesothelioma myeloma carcinoid lipoma liposarcoma fibroma seminoma naevus nevus granuloma abscess ulcer
  infection bacteria fungus fungi virus parasite helicobacter tuberculosis amyloid calcification calcifications pigment
  melanin keratin keratinisation cartilage bone marrow epidermis dermis hair follicle gland glands duct ducts epithelium
  lumen serosa submucosa capsule alveoli glomeruli hepatocytes neurons neutrophils eosinophils macrophages histiocytes
  fibroblasts fibrosis desmoplasia desmoplastic oedema edema inflammation inflammatory colitis cirrhosis steatosis
  infarct thrombus apoptosis lesion abnormal abnormality aggressive dangerous cure stain immunostain quality
  magnification colour color diameter distance millimetres mm cm near next adjacent touching beside surrounding border
  edge left upper centre center corner why cause caused cell cells node nodes lymph breast lung colon colorectal rectum
  prostate skin liver kidney brain stomach pancreas ovary uterus bladder thyroid oesophagus weather capital poem joke
  recipe football president translate classify classification removed excised resected complete worse growing

organs: >-
  breast lung colon colonic colorectal rectal bowel prostate skin liver kidney gastric stomach pancreatic ovarian
  bladder thyroid patient's frozen
